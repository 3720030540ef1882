"""The cleaner for organisations' names, their legal forms, and how to tell them from people's names."""

from functools import cache

import polars as pl

from clew.clean.kernels import Table, evaluate, present
from clew.clean.native_forms import in_other_script, native_form, spaced_without_form
from clew.clean.readings import Conventions, readings
from clew.clean.routing import amended
from clew.clean.text import cased_as, fold, in_one_case, spellings, title_case

# Of cleanco's terms, most with two letters and these longer ones more often end a name as ordinary words.
_SHORT_FORMS = {"ab", "ag", "as", "bv", "co", "ev", "kg", "kk", "lp", "nv", "oy", "pc", "sa", "sl"}
_ORDINARY_WORDS = {
    *("aat", "amba", "ans", "cio", "coop", "dat", "ead", "ent", "etat", "fie", "koop", "ong", "private"),
    *("psu", "sad", "sal", "secs", "sem", "sep", "ses", "sia", "spa", "teo", "tov", "unlimited", "vat"),
}
_MORE_FORMS = ("pty", "pvt", "private limited", "ug", "nfp", "aktiengesellschaft", "ltd sti")
_LEADING_FORM = r"^(ooo|oao|zao|pao) "
_FORM_SPELLINGS = spellings(
    {
        "Ltd": "ltd limited",
        "Inc": "inc incorporated",
        "Corp": "corp corporation",
        "Co": "co company",
        "Co Ltd": "coltd companylimited colimited companyltd",
        "Co Inc": "coinc companyinc",
        "Pty Ltd": "ptyltd ptylimited",
        "Pte Ltd": "pteltd",
        "Pvt Ltd": "pvtltd privatelimited",
        "Sdn Bhd": "sdnbhd",
        "GmbH": "gmbh",
        "GmbH & Co. KG": "gmbhcokg",
        "AG": "aktiengesellschaft",
        "KGaA": "kgaa",
        "e.V.": "ev",
        "Oy": "oy",
        "ApS": "aps",
        "Ltda": "ltda",
        "SpA": "spa",
        "SA de CV": "sadecv",
        "Sp. z o.o.": "spzoo spolkazoo",
    }
)
_ABBREVIATIONS = spellings(
    {
        "academy": "acad",
        "and": "und et",
        "association": "assn assoc",
        "brothers": "bros",
        "center": "centre ctr cntr",
        "community": "cmty",
        "company": "co",
        "corporation": "corp",
        "department": "dept",
        "development": "dev",
        "elementary": "elem",
        "foundation": "fdn",
        "group": "grp",
        "holdings": "holding hldgs",
        "hospital": "hosp",
        "institute": "inst",
        "international": "intl",
        "laboratories": "laboratory lab labs",
        "management": "mgmt",
        "manufacturing": "mfg",
        "mount": "mt",
        "national": "natl",
        "organization": "organisation org",
        "school": "sch",
        "services": "service svc svcs srvcs",
        "st": "saint",
        "systems": "sys",
        "technology": "technologies tech",
        "university": "univ",
    }
)
_ABBREVIATED = Table(_ABBREVIATIONS)
# Co and Dev are also people's names.
_UNMISTAKABLE = Table({short: word for short, word in _ABBREVIATIONS.items() if short not in ("co", "dev")})
_COMPANY_WORDS = (
    r"\b(?:academy|agency|airlines|associates|association|authority|bakery|brothers|center|clinic|college"
    r"|committee|company|consulting|corporation|council|department|enterprises?|exports|foundation|group"
    r"|holdings|hospital|hotel|imports|inc|industries|institute|insurance|international|laboratories|llc"
    r"|logistics|ltd|gmbh|management|manufacturing|ministry|motors|partners|pharmacy|restaurant|school"
    r"|services|society|solutions|systems|technology|trading|trust|university|ventures"
    r"|baptist church|methodist|lutheran|cafe|capital|daycare|global|nursery|schools|software|studios?"
    r"|banco|banque|gruppe|groupe|grupo|societe|stiftung|universidad|universitat|universite|verein)\b"
    r"|\band (?:sons?|daughters|sohne?|fils)\b|\b(?:bank|church) of\b|\w \w+ bank$"
)
_POSSESSIVE = r"(?i)\w{2}['’]s \w"
# Two letters are also surnames, such as Sa and Co, unless dots or the letter case set them apart.
_SHORT_FORM_SET_APART = r"(?:[a-z].* [A-Z]/?[A-Z]|\.[A-Za-z]\.?| (?i:co)\.|(?:&|(?i:and)) (?i:co))$"

_TITLED = title_case(cased_as("of_the and_the for_the of and for the in at to de") | cased_as("GmbH"))
_SHORT_WORDS = (
    "^(?:AND|THE|FOR|OF|IN|AT|TO|ON|MY|OUR|NEW|OLD|BIG|DAY|ONE|TWO|ALL|AIR|OIL|GAS|CAR|ART|LAW|SON|SUN|SEA|BAY"
    "|RED|OAK|SAN|LOS|LAS|DE|DEL|LA|EL|ST|MT|DR|CO|INC|LTD|PTY|PVT|CTR|MFG|GMBH)[.,]?$"
)
# Too short to tell, or not to be pronounced: left in capitals.
_ACRONYM = r"^[A-Z&]{2,3},?$|^[^AEIOUY]+$|^Y[^AEIOU]{2}"


def clean_organization_name(text: pl.Series, _: Conventions) -> pl.DataFrame:
    bare = (
        _words(amended(text, in_other_script(text), spaced_without_form))
        .str.replace(_trailing_form(), "")
        .str.replace(_LEADING_FORM, "")
        .str.replace_all(r" (?:inc|llc|ltd|gmbh)\b", "")
        .str.strip_prefix("the ")
    )
    # One word in one case, such as IKEA or adidas, is most likely written that way.
    uncased = in_one_case(text) & text.str.contains(" ", literal=True)
    return readings(amended(text, uncased, _recased), _ABBREVIATED.replace_words(bare))


def split_organization_name(name: pl.Series) -> pl.DataFrame:
    words = _words(name)
    form = words.str.extract(_trailing_form(), 0).fill_null(words.str.extract(_LEADING_FORM))
    letters = form.str.replace_all(" and | ", "")
    latin = letters.replace_strict(_FORM_SPELLINGS, default=letters.str.to_uppercase())
    return native_form(name).fill_null(latin).to_frame("legalForm")


def looks_like_organization(name: pl.Expr) -> pl.Expr:
    """Whether a name ends in a legal form, or holds a word that people's names do not."""

    def judged(text: pl.Series) -> pl.Series:
        words = _words(text)
        form = words.str.extract(_trailing_form(), 0).str.replace_all(" ", "", literal=True)
        set_apart = text.str.strip_chars().str.contains(_SHORT_FORM_SET_APART)
        has_form = form.is_not_null() & ((form.str.len_bytes() > 2) | set_apart)
        has_word = _UNMISTAKABLE.replace_words(words).str.contains(f"{_COMPANY_WORDS}|{_LEADING_FORM}")
        has_form |= present(native_form(text))
        return (has_form | has_word | text.str.contains(_POSSESSIVE)).fill_null(False)

    return name.map_batches(judged, pl.Boolean, is_elementwise=True)


def _words(name: pl.Series) -> pl.Series:
    return fold(name.str.replace_all("&", " and ", literal=True))


@cache
def _trailing_form() -> str:
    """A pattern for the legal forms that end a folded name, written with or without their dots."""
    from cleanco.clean import get_unique_terms

    terms = set(_words(pl.Series([*get_unique_terms(), *_MORE_FORMS])))
    joined = {term.replace(" ", "") for term in terms}
    usable = {term for term in joined if len(term) > 2 or term in _SHORT_FORMS}
    spelt = usable | {" ".join(term) for term in usable} | {t for t in terms if t.replace(" ", "") in usable}
    return rf"(?: (?:and )?(?:{'|'.join(sorted(spelt - _ORDINARY_WORDS, reverse=True))}))+$"


def _recased(name: pl.Series) -> pl.Series:
    words = pl.DataFrame({"typed": name.str.split(" "), "titled": evaluate(name, _TITLED).str.split(" ")})
    typed = pl.col("typed")
    acronym = typed.str.contains(_ACRONYM) & typed.str.contains("^[A-Z]") & ~typed.str.contains(_SHORT_WORDS)
    return (
        words.with_row_index()
        .explode("typed", "titled")
        .group_by("index", maintain_order=True)
        .agg(pl.when(acronym).then(typed).otherwise("titled").alias("name"))["name"]
        .list.join(" ")
    )
