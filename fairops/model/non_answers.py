"""The ways in which a form records that a person gave no answer."""

from __future__ import annotations

import re
from functools import lru_cache

# Whole phrases, as docs/limits.md prints them. A model stores the list that it was tuned with.
NON_ANSWERS = (
    *("prefer not to say", "prefer not to answer", "choose not to disclose", "don't know"),
    *("I don't wish to answer", "I do not wish to answer", "refused", "declined"),
    *("decline to answer", "declined to answer", "decline to self-identify"),
    *("I decline to self-identify", "no answer", "no response", "not applicable"),
    *("not available", "not disclosed", "not provided", "not reported", "not specified"),
    *("not stated", "undisclosed", "unspecified", "unknown/invalid", "XNA"),
    # Those of the US mortgage disclosure files.
    *("sex not available", "race not available", "ethnicity not available"),
    "information not provided by applicant in mail, internet, or telephone application",
)

_TOLD = (
    "(self )?(answer|ask|assess|collect|declar|determin|disclos|enter|furnish|giv|identif|indicat|"
    "know|list|obtain|provid|record|repl|report|respon|say|select|shar|specif|stat|suppl)"
    "(e|y|n|s|d|ed|en|ied|se|ure)?"
)
_NON_ANSWER = re.compile(
    rf"(.* )?(not|dont|didnt|unable|unwilling|declin\w+|refus\w+)( (wish|want|care|like))?( to)? "
    rf"{_TOLD}( .*)?"
    r"|(.* )?(not (available|applicable|sure)|unavailable|prefer not|rather not)( .*)?"
    r"|(.* )?(declined?|declines|refused?|refusal|withheld)( .*)?"
    r"|un(answered|declared|defined|determined|disclosed|identified|recorded|reported|specified"
    r"|stated|sure)|(\w+ )?unknown( invalid| race| sex| gender| ethnicity)?"
    r"|(no|non) ?(answer|data|entry|info|information|reply|response|selection)( given| provided)?"
    r"|none (given|provided|selected|specified)|missing (data|value)|opt(ed)? out"
    r"|xna|unk|pnts|n a|keine angabe|unbekannt|inconnue?|non renseignée?|desconocid[oa]|onbekend"
)
# "Other or unknown" holds people of a real group, and a limit must go on covering them.
_MIXED = re.compile(r"\bother\b")


@lru_cache(maxsize=4096)
def words_of(text: str) -> str:
    """A phrase without its case and punctuation."""
    without_apostrophes = re.sub("['\u2019]", "", text[:200].casefold())
    return " ".join(re.findall(r"[^\W_]+", without_apostrophes))


@lru_cache(maxsize=4096)
def resembles_non_answer(key: str) -> bool:
    """A wide guess, which also takes some real answers. Models of format 2 and 3 group by it."""
    words = words_of(key)
    return bool(_NON_ANSWER.fullmatch(words)) and not _MIXED.search(words)
