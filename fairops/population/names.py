"""What a column's name suggests. A name alone is weak evidence, and behaviour has the last word."""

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
    r"|(is )?(white|black|asian)"
)
# Often fair to use, and often not: only the user can say.
PERSONAL = re.compile(
    r"((applicant|borrower|client|customer|patient|employee|person) )?"
    r"age( (in )?years| at .*| band| group| cat| category| range|\d+)?"
    r"|(.* )?(birth|birthdate|birthplace|dob|marital|married|marriage|maritalstatus|nationality"
    r"|citizen|citizenship|ancestry|native (country|language)|national origin|of origin"
    r"|foreign (born|worker))( .*)?|origin"
)


def is_personal(name: str) -> bool:
    """Whether the column is named for a trait such as sex, age, marital status or origin."""
    return suggests(PROTECTED, name) or suggests(PERSONAL, name)


def suggests(pattern: re.Pattern[str], name: str) -> bool:
    """Whether the name's words match, however they are joined: "customerId" is "customer id"."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return bool(pattern.fullmatch(" ".join(words)))
