"""Legal forms and common words of names in other scripts, which no longer stand out once folded."""

import polars as pl

from clew.clean.kernels import is_ascii, matches, repeated
from clew.clean.routing import routed

_UNSPACED = (
    "股份有限公司|有限责任公司|有限責任公司|有限公司|股份公司"
    # The commonest form with a slip in it, or cut short.
    "|(?:有.?|.?限.?)?公司$|有限[^会].?.?$|有限.?$"
    "|株式会社|有限会社|合同会社|合資会社|合名会社|(?:一般|公益)?[社財]団法人"
    "|주식회사|유한책임회사|유한회사|합자회사|합명회사|[사재]단법인"
)
_BRACKETED = r"\([株有同주유사재]\)"
_LEADING = "شركة|شركه|مؤسسة|חברת"
_TRAILING = (
    r"ذ\.? ?م\.? ?م|ش\.? ?م\.? ?[مع]|المحدودة|בע[\"״]?מ|(?:प्राइवेट |प्रा\. ?)?(?:लिमिटेड|लि)"
    r"|[ΑΟΕ]\.?Ε|Ε\.?Π\.?Ε|Ι\.?Κ\.?Ε|Α\.?Β\.?Ε\.?Ε"
)
_FORM = rf"{_UNSPACED}|{_BRACKETED}|^(?:{_LEADING}) | (?:{_TRAILING})\.?$"
_IN_FULL = {
    "(株)": "株式会社",
    "(有)": "有限会社",
    "(同)": "合同会社",
    "(주)": "주식회사",
    "(유)": "유한회사",
    "(사)": "사단법인",
    "(재)": "재단법인",
}
# Trades, and the cities that open Chinese names. What lies between them is the name proper. With each
# character as a word, one slip would make another name.
_COMMON_WORDS = (
    "科技|技术|技術|信息|資訊|网络|網路|软件|电子|電子|电脑|数字|传媒|文化|贸易|貿易|商贸|实业|實業|工业|工程|建筑|建设"
    "|机械|设备|化工|医药|食品|物流|投资|咨询|管理|服务|发展|国际|國際|集团|集團|控股|银行|保险|能源|地产|教育"
    "|(?:北京|上海|天津|重庆|广州|深圳|杭州|南京|苏州|成都|武汉)市?|中国"
    "|建設|工業|産業|商事|商会|商店|物産|製作所|製薬|電機|電気|通信|情報|運輸|印刷|銀行|保険|証券|不動産|水産|農林"
    "|[\u30a1-\u30fa][\u30a1-\u30fc]+"
    "|전자|전기|건설|산업|공업|중공업|상사|물산|화학|제약|식품|유통|무역|개발|은행|보험|증권|통신|정보|기술|에너지"
    "|시스템|테크|엔지니어링|네트워크|솔루션|그룹|코리아|한국"
)
_OTHER_SCRIPT = "[^\\x00-\u036f]"


def native_form(name: pl.Series) -> pl.Series:
    """The legal form in each name, or null."""

    def found(foreign: pl.Series) -> pl.Series:
        return foreign.str.normalize("NFKC").str.extract(_FORM, 0).str.strip_chars().replace(_IN_FULL)

    return routed(name, in_other_script(name), found, lambda latin: repeated(None, len(latin)))


def spaced_without_form(name: pl.Series) -> pl.Series:
    """Without its form, unless that is all, and with gaps around the words that many names share."""
    plain = name.str.normalize("NFKC")
    bare = plain.str.replace_all(_FORM, " ")
    return bare.zip_with(bare.str.strip_chars() != "", plain).str.replace_all(_COMMON_WORDS, " $0 ")


def in_other_script(name: pl.Series) -> pl.Series:
    foreign = ~is_ascii(name)
    return matches(name, _OTHER_SCRIPT) if foreign.any() else foreign
