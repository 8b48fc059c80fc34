"""Patterns for what a column's name suggests. A name is weak evidence beside the values."""

from __future__ import annotations

import re

_PERSON = (
    "(account|applicant|borrower|candidate|client|cust|customer|defendant|emp|employee|member|"
    "patient|person|respondent|student|subject|user|worker)"
)
PERSON = re.compile(
    rf"(.* )?({_PERSON} ?(id|no|nr|nbr|num|number|key|ref|code)|ssn|e ?mail( address)?)|{_PERSON}"
)
IDENTIFIER = re.compile(r"(.* )?(id|uuid|guid|identifier)|id .*")
PART_OF_NAME = re.compile(r"(.* )?((first|given|middle|last|family) ?name|forename|surname)")
DATE = re.compile(r"(.* )?(date|datetime|timestamp|dob|at)|date .*")
ESTIMATE = re.compile(
    r"(.* )?(bif?sg|proxy|prob|proba|probability|predicted|pred|inferred|imputed|estimated)( .*)?"
)
NUMBERED = re.compile(r"(.* )?(no|nr|nbr|num|number|ref|reference|seq|serial|key)( .*)?")
PROTECTED = re.compile(
    r"(.* )?(sex|gender|(fe)?male|race|racial|ethnic|ethnicity|hispanic|religion|religious"
    r"|disability|disabilities|disabled|sexe|sexo|geschlecht|geslacht)\d*( .*)?"
    r"|(is )?(white|black|asian)|rac1p"
)
MARITAL_OR_ORIGIN = re.compile(
    r"(.* )?(marital|married|marriage|maritalstatus|(civil|family|personal) status|divorced|widowed"
    r"|nationality|citizen|citizenship|ancestry|nativity|immigrant|native (country|language)"
    r"|(national|of) origin|origin country|foreign (born|worker)|birthplace"
    r"|birth (place|country)|(place|country) (of )?birth)\d*( .*)?"
    r"|origin|mar|pobp"  # the last two are the US census's
)
_BIRTH = re.compile(
    r"(.* )?(dob|yob|birth ?(date|day|dt|year|yr)|(date|days?|year) (of )?birth|year born"
    r"|years old)( .*)?|birth|born"
)
_AGE = re.compile(r"(.* )?(age(p|band|cat|group|grp|range|years|yrs)?\d*)( .*)?")
# An age is taken for a person's unless its name says that it is a thing's, or an average.
_THING = re.compile(
    r"(.* )?(accounts?|acct|asset|avg|average|building|business|car|card|case|claim|company"
    r"|contract|credit|debt|device|domain|dwelling|e ?mail|equipment|file|firm|gestational|history"
    r"|home|house|housing|invoice|job|lines?|loans?|mean|median|mortgage|newest|oldest|policy"
    r"|product|property|record|relationship|roof|trades?|tradelines?|veh|vehicle)( .*)?"
)
_OF_PERSON = re.compile(
    rf"age (at|when) .*|(.* )?(?!account)({_PERSON}|driver|holder|owner)( s)? age( .*)?"
)


def is_age(name: str) -> bool:
    """Whether the column is named for a person's age or date of birth, and not an account's."""
    if suggests(_BIRTH, name) or suggests(_OF_PERSON, name):
        return True
    return suggests(_AGE, name) and not suggests(_THING, name)


def is_personal(name: str) -> bool:
    """Whether the column is named for a trait such as sex, age, marital status or origin."""
    return suggests(PROTECTED, name) or suggests(MARITAL_OR_ORIGIN, name) or is_age(name)


def suggests(pattern: re.Pattern[str], name: str) -> bool:
    """Whether the name's words match, however they are joined: "customerId" is "customer id"."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return bool(pattern.fullmatch(" ".join(words)))
