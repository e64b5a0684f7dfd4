// Where two prompts differ: first by whole lines, then by the words of the lines that are left.

const MOST_DIFF_CELLS = 4_000_000;
const FEWEST_SHARED_WORDS = 3;

/** For each of two lists, whether each entry lies outside their longest common subsequence. */
function unmatched(a, b) {
  const [outA, outB] = [a.map(() => true), b.map(() => true)];
  const match = (i, j) => { outA[i] = outB[j] = false; };
  let [start, endA, endB] = [0, a.length, b.length];
  for (; start < Math.min(endA, endB) && a[start] === b[start]; start++) match(start, start);
  while (start < Math.min(endA, endB) && a[endA - 1] === b[endB - 1]) match(--endA, --endB);
  const width = endB - start + 1;
  if ((endA - start) * width > MOST_DIFF_CELLS) return [outA, outB];
  const common = new Uint16Array((endA - start + 1) * width);
  const at = (i, j) => (i - start) * width + j - start;
  for (let i = endA - 1; i >= start; i--) {
    for (let j = endB - 1; j >= start; j--) {
      common[at(i, j)] = a[i] === b[j]
        ? common[at(i + 1, j + 1)] + 1
        : Math.max(common[at(i + 1, j)], common[at(i, j + 1)]);
    }
  }
  for (let i = start, j = start; i < endA && j < endB;) {
    if (a[i] === b[j]) match(i++, j++);
    else if (common[at(i + 1, j)] >= common[at(i, j + 1)]) i++;
    else j++;
  }
  return [outA, outB];
}

function markUnmatched(a, b) {
  const found = unmatched(a.map((piece) => piece.text), b.map((piece) => piece.text));
  [a, b].forEach((pieces, side) => pieces.forEach((piece, n) => {
    piece.differs = found[side][n];
  }));
}

/** Two unrelated passages both have "the" in them. That is no likeness worth showing. */
function joined(pieces, fewestShared) {
  const merge = (list) => list.reduce((runs, piece) => {
    if (runs.at(-1)?.differs === piece.differs) runs.at(-1).text += piece.text;
    else runs.push({ ...piece });
    return runs;
  }, []);
  return merge(merge(pieces).map((run, n, runs) => {
    const isShort = run.text.trim().split(/\s+/).length < fewestShared;
    return isShort && n > 0 && n < runs.length - 1 ? { ...run, differs: true } : run;
  }));
}

/** Gives each part of both prompts its `runs`: stretches of {text, differs}. */
function compareParts(partsA, partsB, fewestShared) {
  const split = (text, pattern) => (text.match(pattern) ?? []).map((each) => ({ text: each }));
  const sides = [partsA, partsB].map((parts) => parts.map(({ text }) => split(text, /[^\n]+|\n/g)));
  markUnmatched(...sides.map((parts) => parts.flat()));
  const words = sides.map((parts) => parts.flat().filter((line) => line.differs).flatMap((line) => {
    line.words = split(line.text, /\S+ ?|\s+/g);
    return line.words;
  }));
  markUnmatched(...words);
  [partsA, partsB].forEach((parts, side) => parts.forEach((part, n) => {
    part.runs = joined(sides[side][n].flatMap((line) => line.words ?? [line]), fewestShared);
  }));
}
