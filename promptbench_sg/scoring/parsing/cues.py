"""The wording that shows what a sentence does with the answer it mentions.

The patterns run on short stretches of lower-case text in which each mention is replaced by "§".
Those that end in \\Z read what comes before a mention; the others read from where it ends.
"""

import re

_ANSWER = (
    r"(?:answer|ans|label|verdict|choice|option|classification|class|category|prediction|decision"
    r"|conclusion|response|result|output|judge?ment|assessment|selection|guess|pick|score|rating"
    r"|respuesta|réponse|antwort|resposta|risposta|ответ)"
)
_FIELD = rf"(?:{_ANSWER}|sentiment|similarity|relation|relationship|entity|overall|final|tl;dr)"
_ADVERB = (
    r"(?:(?!partly|partially|only|hardly|barely|rarely|initially)\w{3,14}ly|therefore|thus|indeed"
    r"|still|then|most|more|very|quite|overall|also|just|best|now|here|probably)"
)
_LEAD_IN = (
    rf"(?:[^\w§]|\b(?:{_ADVERB}|an?|the|option|choice|letter|answer|alternative|label|number|that"
    r"|about|around|approximately|roughly|one of|clear|definite|resounding|solid|strong|firm)\b)"
    r"{0,12}"
)
_IS = r"(?: is| are| was|'s|'re| be| seems| appears| remains| sounds| looks| feels| as)"
_I = rf"\b(?:i|we)(?:'d|'ll|'m| would| will| am| must| can| have to| {_ADVERB}){{0,3}}"
_GOOD = (
    r"(?:correct|right|best|better|appropriate|fair|reasonable|answer|my (?:final )?\w+"
    r"|(?:more|most) (?:likely|plausible|probable|appropriate|reasonable|logical|accurate|suitable"
    r"|fitting|natural|direct|sensible)|likelier|cause|effect"
    r"|(?:direct|likely|logical|natural|plausible) (?:result|cause|effect|choice|option))"
)


def _before(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern}){_LEAD_IN}\Z")


# Declaring an answer
NOTHING_BEFORE = re.compile(  # "Well, probably §"
    r"(?:(?:based on|according to|given|from|in) (?:the|this|my) [^,§]{1,60},)?"
    r"(?:[^\w§]|\b(?:the|option|choice|letter|well|sure|ok|okay|hmm+|um|ah|oh|probably|likely|most"
    r"|definitely|clearly|certainly|absolutely|mostly|technically|generally|about|around|roughly"
    r"|approximately|solid|assistant|an?)\b)*+"
)
NOTHING_AFTER = re.compile(  # "§, ...", "§ because ..."
    r" ?(?:\Z|[^\w\s§']|§)|です|だ| (?:because|since|as|given|based|according|due|the|it|this"
    r"|there|they|he|she|you|i|both|but|indeed|sir|on (?:a|the)|explanation|reason|reasoning)\b"
)
DECLARED = _before(  # "Answer: §", "the label is §", "I would say §"
    rf"\b{_FIELD}(?: ?\([^()]{{0,40}}\)?| §)? ?(?::|=|->| -|\n)(?: ?it(?: is|'s))?"
    rf"|\b{_ANSWER}(?: (?:to|for|here|of|between|that|i|in|on|from)\b[^:;]{{0,90}}?)?"
    rf"(?: {_ADVERB})?(?:{_IS}| (?:would|should|must|has to|will|seems to|appears to) be)"
    rf"|{_I} (?:say|think(?= \W?\Z)|choose|pick|select|answer|go with|going with|go for|conclude"
    r"|vote|guess|lean(?: towards?)?|opt for)"
    rf"|{_I} (?:rate|give|score|assign|classify|label|put|call)\b[^.:;§]{{0,70}}?"
    r"|§ ?(?:\):?|\?) ?:|\A[aq]:|答案[是为為]?|答え[はわ]?|回答|정답은?"
)
ENDORSED = re.compile(  # "§ is more likely"
    rf"\)?(?:(?: is| seems| would be| appears)(?: to be)?(?: {_ADVERB})?(?: the)? {_GOOD}\b"
    r"| (?:makes (?:the )?(?:more|most) sense|fits (?:best|better)|(?:best|better) \w+s\b)"
    r"|[ .:(-]{1,4}(?:(?:correct|applies|holds|best fit)\b(?! \w)|(?:this )?fits best|[✓✔✅])"
    r"|(?::| -) (?:yes|true|supported)\b(?! \w))"
)
PREDICATED = _before(  # "the review is §"
    rf"{_IS}|:|=|->|\b(?:refers? to|stands? for|means|says?|choose|select|with|at|expresses"
    r"|leaves|conveys|indicates|suggests|shows|have|has|leans?|deserves?|gets?|warrants?|merits?)"
    r"|\b(?:score|rating|similarity|case|example) of|\bmak(?:es|ing) (?:it|this|the \w+)|は|[是为]"
)
CONCLUDING = re.compile(
    r"\b(?:so(?! (?:far|much|many|that))|therefore|thus|hence|overall|ultimately|consequently|final"
    r"|in (?:conclusion|summary|short)|on balance|all in all|accordingly|as a result"
    r"|(?:this|that|which) (?:means|makes|leaves)|making (?:it|this))\b|->"
)
ONLY_CONCLUDING = _before(CONCLUDING.pattern)
SUMMING_UP = re.compile(r"the sentiment (?:of (?:the|this) \w+ |here )?is \Z")
OVERALL_AFTER = re.compile(r"(?: \w+)?,? (?:overall|on balance|on the whole)\b")
ABOUT_THE_WHOLE = re.compile(  # "the premise § ...", unlike "the first half ..."
    r"(?:based on [^,]{1,60},)? ?(?:it|this|they|(?:the|this|these) (?:overall |two )?(?:sentiment"
    r"|review|hypothesis|statement|claim|premise|relationship|meanings?|word|sentences?|questions"
    r"|statements|tone|similarity|placeholder|(?:more|most) \w+ \w+))\b"
    r"(?! (?:\d|one|says|states|mentions))"
)
EMPTY_FIELD = re.compile(
    r"\W{0,4}(?:(?:so|thus|therefore),? )?(?:the |my )?(?:final )?answer(?::| is)"
)
HEADING = re.compile(rf"(?:\b{_FIELD}:?|\b(?:is|be|as|so|therefore|thus)[:,]?)\Z")

# Holding it back
CLAUSE_BREAK = re.compile(
    r"[,;:()]| - |\b(?:but|because|since|so|and|yet|however|therefore|thus|which|hence)\b"
)
SUPPOSED = re.compile(  # "if it rains, the answer is §"
    r"\b(?:(?<!asks )if(?! (?:i had|i must|i have to|forced|anything|pressed|the premise is §))"
    r"|unless|suppose|supposing|otherwise|in case)\b(?:(?!\b(?:but|so|since)\b)[^;])*\Z"
    r"|\b(?:wrong|incorrect|rejected|long) (?:answer|option|choice|label): \Z"
)
SUPPOSED_AFTER = re.compile(  # "§ if it rains", "§ would need ..."
    r"\)?,? otherwise| (?:only )?(?:if|when|unless)\b|, (?:only )?(?:if|when)\b.*§"
    r"|(?: \w+ that|\))? (?:would|could|might) "
    r"(?!be (?:the|my|more|most|best|better|correct|appropriate|fair))"
    r"| (?:means|requires|refers to|applies when)\b|: ?[\d.]+%?(?:,|\Z)"
    r"| (?:would be|is) [^,;]{1,50} (?:if|when)\b"
)
HEDGED = re.compile(  # "it might be §", "rather than §", "reply with §"
    r"\b(?:could|might|may|can(?! (?:not|conclude|say|infer|see|be (?:classified|concluded)))"
    r"|whether|if|assum\w+|(?:some|few|several|occasional)(?= \Z)"
    r"|maybe|perhaps|possibly|either|tempt\w+|at first|initially"
    r"|first (?:thought|glance|instinct|guess)"
    r"|(?:wrong|incorrect|other|opposite) (?:answer|option|choice|label)"
    r"|some(?:one| people)? (?:would )?(?:say|argue|think)"
    r"|between(?! the)|instead of|than|unlike|as opposed to|to be considered"
    r"|(?:reply|respond|answer) (?:only )?with|asked|options|choices|labels|partly|partially"
    r"|(?<!no )(?<!without )(?<!without a )doubt(?:ful)?|unlikely|improbable|disagree|deny"
    r"|myth|untrue|(?:wrong|incorrect) that|(?:pretend|purport)s?"
    r"|(?:less|least|barely|scarcely|short of|nowhere near)(?= (?:an? |being )?\Z))\b"
    # "it would be wrong to say §"
    r"|(?:\b(?:wrong|incorrect|inaccurate|mistake|misleading|stretch|hard|difficult|premature"
    r"|too \w+|unable|unfair|unreasonable|impossible|insufficient|little|hesita\w+|reluctant"
    r"|refuse|fails?)|§)(?: \w+){0,3} to (?:say|call|conclude|answer|claim|label|classify|describe"
    r"|support|establish|show|justify|infer|confirm|choose|be)\b"
    r"|\b(?:insufficient|little|too \w+) (?:\w+ )?for (?:an? )?\Z"
)
CONCEDED = re.compile(  # "although it sounds §"
    r"\b(?:although|though|while|whilst|despite|in spite of|even if|aside from|apart from|granted"
    r"|admittedly|at first glance|on the surface)\b,?[^,;]*\Z"
)
LESS_THAN = re.compile(r"\bless § than \Z")
REVERSED = re.compile(r"\b(?:anything but|the (?:exact |very )?opposite of) ")
QUOTED_CLAIM = re.compile(r"\bthe (?:claim|statement|hypothesis|idea) that .*(?= is \Z)")
CONTRAST = re.compile(r"\b(?:but|yet|however)\b")
NEGATOR = re.compile(
    r"\b(?:not|never|non|no(?! (?:doubt|question))|nor|neither|without(?! (?:a )?doubt)|nothing"
    r"|hardly|far from|lacks?|rules? out|eliminate|pas|nicht|kein\w*|não|не)\b|[不非没]"
)
PLAIN_NEGATION = re.compile(  # "not the §" rules it out; "not entirely §" does not
    r"(?:not|non|不是?)(?:[ -]+(?:an?|the|be|been|being|used|use|in|with|have|share|carry|mean"
    r"|think|believe|it|it's|this|that|they|is|are|answer|review|hypothesis|statement|meanings"
    r"|option|premise|film|movie|tone|sentiment|sentences|two|words?|senses"
    r"|at all|logically|directly|actually|really|considered|seem|to|case|example|of))*+[ (-]*"
)
REJECTED = re.compile(  # "§ is wrong"
    r"\)?(?: (?:is|seems|would be)|[ .:(-]{1,3}) ?(?:\w+ly )?(?:incorrect|wrong|unlikely"
    r"|implausible|less \w+|ruled out"
    r"|not (?:the )?(?:correct|right|plausible|likely|answer|best))\b"
    r"| does not (?:hold|apply)\b"
)
DISMISSED = re.compile(  # "§ can not be shown"
    r"\)?(?: (?:sentiment|relation\w*|label|tone|here|therefore|\w+ly))? "
    r"(?:(?:is|was|does|can|will|has) (?:\w+ly )?(?:not|never)|fails?"
    r"|(?:is|seems) (?:absent|lacking|missing|impossible|unsupported|unwarranted|doubtful"
    r"|too \w+))\b"
    r"|ではない|ではありません"
)

# A label as a heading, and what is written under it
_NO = r"(?:(?:no|nope|false)(?=\Z|[.,;!)]| [(-]| (?:because|since|as|the)\b)|[❌✗✘])"
SAYS_NO = re.compile(_NO)
_COLON = r"(?: (?:meaning|sense|holds|sentiment|relation\w*|present|detected))?(?: ?[:=]| ->?) ?"
STRUCK_OUT = re.compile(  # "§: no"
    rf"{_COLON}(?:{_NO}|does not (?:apply|fit)|not applicable|(?:incorrect|wrong)\b(?! \w))"
    r"| ?[❌✗✘]"
)
UNSUPPORTED = re.compile(  # "§: not supported"
    rf"(?:{_COLON}| ?\()(?:{_NO}|(?:absent|unsupported|fails|rejected)\b(?! \w)"
    r"|(?:(?:it|this|the (?:premise|hypothesis|passage|text)) )?(?:(?:is|does|can|\w+ly) )?not "
    r"(?:be |\w+ly )?(?:support(?:ed)?|established|guaranteed|present|shown|met|inferred|found|true"
    r"|the case|hold|follow|(?:really|quite|necessarily|at all)(?! \w))\b)"
    r"(?P<flatly>\Z|[.,;!)]| here| (?:by|from|in) the (?:premise|passage|text))?"
)

# Changing one's mind
CORRECTION = re.compile(
    r"(?:\A\W{0,3}|[,;(-] ?|\b(?:but|no|hmm|oh) )(?:wait(?! (?:times?|for|until|lists?)\b)\b"
    r"|actually(?=[,:]| §| it| the answer| i\b)"
    r"|hold on|on (?:second thoughts?|reflection|closer \w+)|correction|i meant?\b|scratch that"
    r"|oops|sorry(?=,)|or rather|make that|let me (?:re-?\w+|correct|think again)"
    r"|(?:upon|after) re-?\w+|re-?reading|i was wrong|my mistake|i misread|i take that back)"
)
RETRACTION = re.compile(
    r"\b(?:(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))|i was wrong"
    r"|scratch that|i take that back|my mistake|i misread)\b"
)
DOUBT = re.compile(
    r"\b(?:(?:can not|unable to|impossible to|hard to|difficult to|no way to) (?:\w+ly )?"
    r"(?:tell|say|decide|determine|choose|know|answer|pick|give|rate)"
    r"|not (?:sure|certain)|do not know|equally|could go either way|depend(?:s|ing) on)\b"
)
DEFINITION = re.compile(r"§: .*\b(?:would|if|means|when)\b")
PLANNING = re.compile(
    r"\b(?:let me|let's|let us|(?:i|we) (?:\w+ )?(?:need|have|want) to"
    r"|to (?:decide|determine|check)"
    r"|consider(?:ing)?|step \d|(?<!at )first,|looking at)"
)
