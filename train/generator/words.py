"""Made-up text. Real seals share stock phrases and differ in a name or number; so do these."""

from random import Random

DIGITS = "0123456789"
LETTERS = {
    "latin": ("bcdfghklmnprstvwz", "aeiouaeiy"),
    "cyrillic": ("бвгджзклмнпрстфхцчш", "аеиоуаеиыяю"),
}
# The 3,755 everyday characters: level 1 of GB 2312.
HAN = "".join(
    bytes([row, cell]).decode("gb2312", "ignore") for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF)
)
KANJI = "".join(character for character in HAN if character.encode("shift_jis", "ignore"))
KANA = "".join(map(chr, range(0x30A2, 0x30F3)))
PHRASES = {
    "latin": ["NOTARY PUBLIC", "COMMON SEAL", "LIMITED", "STATE OF", "NOTAR IN", "REPUBLIC OF", "S.A.R.L."],
    "cyrillic": [
        "ОБЩЕСТВО С ОГРАНИЧЕННОЙ ОТВЕТСТВЕННОСТЬЮ",
        "ИНДИВИДУАЛЬНЫЙ ПРЕДПРИНИМАТЕЛЬ",
        "АКЦИОНЕРНОЕ ОБЩЕСТВО",
        "НОТАРИУС",
        "ОГРН",
        "ИНН",
    ],
}
COMPANY_ENDINGS = ["有限公司", "科技有限公司", "贸易有限公司", "有限责任公司", "管理局", "委员会", "大学"]
# fmt: off
CITIES = [
    "北京", "上海", "天津", "重庆", "广州", "深圳市", "杭州", "南京", "苏州", "成都",
    "武汉", "西安", "长沙", "郑州", "济南", "青岛", "厦门", "福州", "合肥", "宁波",
    "无锡", "东莞市", "佛山市", "昆明", "沈阳", "大连", "哈尔滨", "石家庄", "太原", "南昌",
]
TRADES = [
    "科技", "贸易", "商贸", "建筑工程", "电子", "机械", "物流", "食品", "医药", "文化传媒",
    "信息技术", "投资", "实业", "化工", "纺织", "餐饮管理", "置业", "能源", "农业", "广告",
]
# fmt: on
CHOP_PURPOSES = ["合同专用章", "财务专用章", "发票专用章", "人事部", "检验专用章"]


def number(random: Random, length: int) -> str:
    return "".join(random.choices(DIGITS, k=length))


def word(random: Random, script: str) -> str:
    consonants, vowels = LETTERS[script]
    length = random.randint(2, 11)
    letters = "".join(
        random.choice(vowels if (place % 2) ^ (random.random() < 0.2) else consonants)
        for place in range(length)
    )
    return letters.capitalize() if random.random() < 0.6 else letters


def line(random: Random, script: str, length: int, stock: float = 0.0) -> str:
    """About `length` characters. `stock` is the chance that they open with a stock phrase."""
    if script in ("han", "kana"):
        return "".join(random.choices(HAN if script == "han" else KANJI, k=max(1, length // 2)))
    text = random.choice(PHRASES[script]) + " " if random.random() < stock else ""
    while len(text) < length:
        text += number(random, random.randint(2, 12)) if random.random() < 0.15 else word(random, script)
        text += random.choice([" "] * 9 + [". ", ", ", " - ", " * "])
    return text[:length].strip()


def date(random: Random) -> str:
    month = random.choice([number(random, 2), (word(random, "latin") + "r")[:3].upper()])
    return f"{random.randint(1, 31):02}. {month}. {random.randint(1980, 2039)}"


def company(random: Random) -> str:
    return "".join(random.choices(HAN, k=random.randint(4, 10))) + random.choice(COMPANY_ENDINGS)


def other_character(random: Random, character: str) -> str | None:
    """Another character of the same kind, or None for punctuation and pictures."""
    alphabets = [DIGITS, KANA, KANJI, HAN]
    for consonants, vowels in LETTERS.values():
        alphabets += [consonants + vowels, (consonants + vowels).upper()]
    for alphabet in alphabets:
        if character in alphabet:
            return random.choice(alphabet.replace(character, ""))
    return None
