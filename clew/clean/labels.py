"""Cleaners for free text, codes and genders."""

import polars as pl

from clew.clean.kernels import TEXT
from clew.clean.readings import Conventions, readings
from clew.clean.shapes import VALUE, Shape
from clew.clean.text import ASCII_FOLDED, MAY_BE_UNTIDY, fold, spellings, squeeze

# Folded, so other scripts appear in their Latin spelling.
_GENDERS = spellings(
    {
        "female": "f w female fem woman women girl weiblich frau femme feminin feminine femenino femenina "
        "feminino mujer mulher femmina femminile donna vrouw vrouwelijk kvinna kvinne kvinde kobieta "
        "nainen kadin zena zh zhen zhenskiy zhenshchina nu nuxing yeoseong yeoja",
        "male": "m h male masc man men boy mannlich maennlich mann homme masculin masculine masculino hombre "
        "varon homem maschio maschile uomo mannelijk mand mezczyzna mies erkek muz muzh muzhskoy "
        "muzhchina nanxing namseong namja",
        "other": "x o d other nonbinary nb intersex genderqueer divers diverse autre nonbinaire otro otra "
        "nobinario outro altro anders",
    }
) | {"v": "female", "k": "female"}
# Folded, this would be the "nan" that programs write for a blank.
_HAN_MALE = {"男": "male"}


def usual_text(_: Conventions) -> Shape:
    plain = TEXT.str.contains("[A-Za-z0-9]") & ~TEXT.str.contains(f"[^ -~]|{MAY_BE_UNTIDY}")
    return Shape(fits=plain, value=TEXT, key=ASCII_FOLDED)


def usual_code(_: Conventions) -> Shape:
    key = TEXT.str.to_lowercase().str.replace_many(list("-./_ "), [""])
    return Shape(fits=TEXT.str.contains("^[A-Za-z0-9]+(?:[-./_ ][A-Za-z0-9]+)*$"), value=TEXT, key=key)


def usual_gender(_: Conventions) -> Shape:
    gender = TEXT.str.to_lowercase().replace_strict(_GENDERS, default=None)
    return Shape(value=gender, key=VALUE, fits=VALUE.is_not_null())


def clean_text(text: pl.Series, _: Conventions) -> pl.DataFrame:
    return readings(text, fold(text))


def clean_code(text: pl.Series, _: Conventions) -> pl.DataFrame:
    return readings(text, squeeze(text))


def clean_gender(text: pl.Series, _: Conventions) -> pl.DataFrame:
    gender = squeeze(text.replace(_HAN_MALE)).replace_strict(_GENDERS, default=None)
    return readings(gender, gender)
