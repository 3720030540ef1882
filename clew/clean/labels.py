"""Cleaners for free text, codes and genders."""

import polars as pl

from clew.clean.readings import Conventions, readings
from clew.clean.text import fold, spellings, squeeze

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


def clean_text(text: pl.Series, _: Conventions) -> pl.DataFrame:
    return readings(text, fold(text))


def clean_code(text: pl.Series, _: Conventions) -> pl.DataFrame:
    return readings(text, squeeze(text))


def clean_gender(text: pl.Series, _: Conventions) -> pl.DataFrame:
    gender = squeeze(text.replace(_HAN_MALE)).replace_strict(_GENDERS, default=None)
    return readings(gender, gender)
