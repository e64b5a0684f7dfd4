"""The wording that shows what a sentence does with the answer it mentions.

The patterns run on short stretches of lower-case text in which each mention is replaced by "§".
Those that end in \\Z read what comes before a mention; the others read from where it ends.
Give each alternative an example that fails without it: benchmarks/parser_rules.py checks that.
"""

import re

from .language import THE_ANSWER_IS

_ANSWER = (
    r"(?:answer|label|verdict|choice|option|classification|class|category|prediction|decision"
    r"|relation(?:ship)?|response|score|rating|respuesta|réponse|antwort)"
)
_FIELD = rf"(?:{_ANSWER}|conclusion|result|output|sentiment|similarity|overall)"
_ADVERB = (
    r"(?:(?!rarely)\w{3,14}ly|therefore|thus|then|indeed|still|most|very|just"
    r"|also)"
)
_LEAD_IN = (
    rf"(?:[^\w§]|\b(?:{_ADVERB}|an?|the|option|choice|letter|answer|about|around|one of"
    r"|clear|definite|resounding)\b){0,12}"
)
_IS = r"(?: is| are| was|'s| be| seems| appears| remains| sounds| as)"
_I = rf"\b(?:i|we)(?:'d|'ll|'m| am| would| will| must| (?:have|tend) to| {_ADVERB}){{0,3}}"
_GOOD = (
    r"(?:correct|right|best|better|appropriate|answer|score|my \w+|cause|(?:direct|natural) result"
    r"|(?:more|most) (?:likely|plausible|logical|accurate|suitable|reasonable))"
)


def _before(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern}){_LEAD_IN}\Z")


# Declaring an answer
NOTHING_BEFORE = re.compile(  # "Well, probably §"
    r"(?:(?:based on|according to|given) the [^,§]{1,60},)?"
    r"(?:[^\w§]|\b(?:the|option|choice|letter|well|sure|okay|hmm|most|about|solid|an?"
    r"|(?!rarely)\w{3,14}(?<!y)ly)\b)*+"
)
NOTHING_AFTER = re.compile(  # "§, ...", "§ because ..."
    r" ?(?:\Z|[^\w\s'])|です|的\."
    r"| (?:because|since|as|based|according|but|the|it|this|there|they|s?he|you|i|indeed|sir)\b"
)
VERB_FOLLOWS = re.compile(r"\) \w+s \w")  # "Option (§) says that"
DECLARED = _before(  # "Answer: §", "the label is §", "I would say §"
    rf"\b{_FIELD}(?: ?\([^()]{{0,40}}\)?| §)? ?(?:[:=\]\n]|->?)"
    rf"|\b{_ANSWER}(?: (?:to|for|here|between|that)\b[^:;]{{0,90}}?)?(?: {_ADVERB})?"
    rf"(?:{_IS}| (?:would|should|must|\w+s to) be|(?: \w+){{1,2}} classified as)"
    rf"|{_I} (?:say|think(?= \Z)|choose|pick|select|answer|go(?:ing)? with|lean towards?"
    r"|opt for|guess)"
    rf"|{_I} (?:rate|give|score|assign|classify|label|call)\b[^.:;§]{{0,70}}?"
    rf"|\bfinal {_ANSWER} is [^.:§]{{1,60}}:|§\):|\Aa:|{THE_ANSWER_IS}"
)
STANCE = re.compile(rf"{_I} \Z")  # "I strongly §"
OWN_MOOD = re.compile(r"\bi(?:'m| am) § (?!on|about)\w")  # "I'm § the writer hated it"
NAMES_OPTION = re.compile(
    r"\b(?:is|be|matches|correspond\w+ to) option \(?§|§\)? is the correct answer"
)
ENDORSED = re.compile(  # "§ is more likely"
    rf"\)?(?: (?:is|seems|would be)(?: to be)?(?: {_ADVERB})?(?: the)? {_GOOD}\b"
    r"| (?:makes (?:the most|more) sense|best \w+s\b)"
    r"|[ .:(-]{1,4}(?:correct\b(?! \w)|fits best|[✓✔✅])"
    r"|(?::| -) (?:yes|true)\b(?! \w))"
)
PREDICATED = _before(  # "the review is §"
    rf"{_IS}|[:=]|->|\b(?:refers? to|means|says?|choose|with|at|expresses|leaves|conveys"
    r"|indicates|suggests|have|has|deserves?|gets?|counts?|(?:score|rating|total) of)"
    r"|\bmak(?:es|ing)(?: it| the \w+)?|[は是]"
)
INTRODUCED = _before(r"[:=は是]|->")
CONCLUDING = re.compile(
    r"\b(?:so(?! (?:far|much|that))|therefore|thus|hence|overall|ultimately|final|on balance"
    r"|in (?:conclusion|summary|short)|(?:this|that|which) (?:means|makes|leaves))\b"
)
ONLY_CONCLUDING = _before(CONCLUDING.pattern)
SUMMING_UP = re.compile(r"the sentiment (?:of \w+ \w+ )?is \Z")
OVERALL_AFTER = re.compile(r"(?: \w+)?,? overall\b")
ABOUT_THE_WHOLE = re.compile(  # "the premise § ...", unlike "the first half ..."
    r"(?:based on [^,]{1,60},)? ?(?:it|this|they|(?:the|this|these) (?:overall |two )?(?:sentiment"
    r"|review|hypothesis|statements?|premise|meanings?|word|sentences?|questions))\b(?! \d| says)"
)
EMPTY_FIELD = re.compile(r"(?:\w+,? )?(?:the )?(?:final )?answer(?::| is)")
HEADING = re.compile(rf"\b(?:{_FIELD}|is|as):?\Z")

# Holding it back
CLAUSE_BREAK = re.compile(r"[,;:()]| - |\b(?:but|because|so|and|therefore|which)\b")
SUPPOSED = re.compile(  # "if it rains, the answer is §"
    r"\b(?:(?<!asks )if(?! i (?:had|were) to| the premise is §)|unless|suppos(?:e|ing)|otherwise)\b"
    r"(?:(?!\b(?:but|so)\b)[^;])*\Z|\b(?:wrong|incorrect|long) (?:answer|option): \Z"
)
SUPPOSED_AFTER = re.compile(  # "§ if it rains", "§ would need ..."
    r"\)?,? otherwise| (?:only )?(?:if|when|unless)\b|, if\b.*§"
    r"|(?: \w+ that|\))? (?:would|could|might) (?!be (?:the|my|more|correct|appropriate))"
    r"| (?:means|requires|refers to)\b|: ?[\d.]+%?(?:,|\Z)"
    r"| (?:would be|is) [^,;]{1,50} if\b"
)
HEDGED = re.compile(  # "it might be §", "rather than §", "reply with §"
    r"\b(?:could|might|may|can(?! not| conclude| say| be classified)"
    r"|whether|if|assum\w+|(?:some|few|less|least)(?= \Z)|maybe|perhaps|possibly|either|tempt\w+"
    r"|at first|initially|first (?:thought|guess)|(?:wrong|incorrect|other) (?:answer|option)"
    r"|between(?! the)|instead of|than|unlike|as opposed to|(?:reply|respond|answer) with"
    r"|some(?:one| people)? would|options|partly|partially|(?<!no )(?<!without a )doubt|unlikely"
    r"|disagree|myth|pretends?)\b"
    # "it would be wrong to say §"
    r"|(?:\b(?:wrong|incorrect|hard|difficult|too \w+|unable|impossible|insufficient|fails?"
    r"|stretch)|§)"
    r"(?: \w+){0,3} to \w"
    r"|\btoo \w+ for \Z"
)
CLOSES = re.compile(r"(?: \w+)?(?:\W*\Z|,? because)| that ")  # "in the § way."
NAMED_AS_LABEL = re.compile(  # "shows § sentiment about ..."
    r"(?:(?:\w\ws|ing)(?: an?)?|to the) § (?:sentiment|category) (?!.*\b(?:not|no|never)\b)"
)
GOVERNED = re.compile(r"\w of \Z")  # "free of §", "short of §"
AN_INSTANCE = re.compile(r"\ban? (?:\w+ ){1,2}of \Z")  # "a case of §"
ONE_MORE_WORD = re.compile(r"(?: ?:)? [^\W\d]+\W?")
ONE_NOUN = re.compile(r" [a-z]{5,}(?<!ly)(?<!ed)(?<!ing)(?<!absent)\.")  # "§ issue."
DECLARED_ABROAD = _before(THE_ANSWER_IS)
CONCEDED = re.compile(r"\b(?:(?:al)?though|while|despite|at first glance)\b,?[^,;]*\Z")
REPORTED = re.compile(r"\b\w+(?:(?<!seem)(?<!appear)s|ed|ing) that (?:it|there) is \Z")
LESS_THAN = re.compile(r"\bless § than \Z")
REVERSED = re.compile(r"\b(?:anything but|the opposite of) ")
SUBJECT_CLAUSE = re.compile(  # its "not" or "could" is no part of the verdict
    r"\bthe (?:claim|statement) that .*(?= is \Z)|\b(?:that|why) .{20,}(?= is option \Z)"
)
CONTRAST = re.compile(r"\b(?:but|yet|however)\b")
NEGATOR = re.compile(
    r"\b(?:not|never|non|no(?! doubt)|nor|neither|without(?! a doubt)|nothing|hardly|far from"
    r"|lacks?|rules? out|eliminate|pas|nicht)\b|[不非没]"
)
PLAIN_NEGATION = re.compile(  # "not the §" rules it out; "not entirely §" does not
    r"(?:not|non|不是?)(?:[ -]+(?:an?|the|be|used|in|have|think|it|this|is|are|they|premise"
    r"|use|share|carry|mean|being|at all|logically|really|seem|to|case|of)\b)*+[ (-]*"
)
REJECTED = re.compile(  # "§ is wrong"
    r"\)?(?: is|[ .:(-]{1,3}) ?(?:\w+ly )?(?:incorrect|wrong|unlikely|less \w+"
    r"|not (?:the )?(?:correct|right|answer))\b| does not (?:hold|apply)\b"
)
DISMISSED = re.compile(  # "§ can not be shown"
    r"\)?(?: sentiment)? (?:(?:is|does|can) not|fails?|is (?:absent|too \w+))\b|では"
)

# A label as a heading, and what is written under it
_NO = r"(?:(?:no|false)(?=\Z|[.,;!)]| [(-]| because)|[❌✗✘])"
SAYS_NO = re.compile(_NO)
_COLON = r"(?: meaning| holds)?(?: ?[:=]| ->?) ?"
STRUCK_OUT = re.compile(rf"{_COLON}{_NO}| ?[❌✗✘]")  # "§: no"
UNSUPPORTED = re.compile(  # "§: not supported"
    rf"(?:{_COLON}| ?\()(?:the premise )?(?:does )?not "
    r"(?:support(?:ed)?|established|applicable|apply|necessarily(?! \w))\b"
    r"(?P<flatly>\Z|[.,;!)]| by the)?"
)

# Changing one's mind
CORRECTION = re.compile(
    r"(?:\A\W{0,3}|[,;(-] ?|\b(?:but|no|oh) )(?:wait\b(?! times?| for)"
    r"|actually(?=[,:]| §| it)|hold on|on second thought|oops|scratch that|correction"
    r"|i meant?\b|or rather"
    r"|let me (?:re-?\w+|correct)|(?:upon|after) re-?\w+|my mistake|i was wrong)"
)
RETRACTION = re.compile(r"\b(?:(?:that|this)(?:'s| is) (?:wrong|incorrect|not right)|my mistake)\b")
DOUBT = re.compile(
    r"\b(?:(?:can not|unable to|impossible to|hard to) (?:\w+ly )?(?:tell|say|decide|determine)"
    r"|not (?:sure|certain)|do not know|equally|depends on)\b"
)
DEFINITION = re.compile(r"§: .*\b(?:would|if|means)\b")
PLANNING = re.compile(r"\b(?:let me|let's|need to|to determine|consider|step \d)")
