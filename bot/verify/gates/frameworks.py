"""How each language's test frameworks spell things, as regular expressions.

All but `comment_or_string` run on code without comments, in which a string is one quoted word.
Every repeat that could run far is bounded or possessive, to keep them linear. Those that are used most start
by testing for the characters with which a match can begin, which makes them several times as fast.
"""

import re
from dataclasses import dataclass, replace

RUNNER_FILES = re.compile(
    r"(?:^|/)(?:\.?pytest\.(?:ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|conftest\.py|noxfile\.py"
    r"|package\.json|(?:jest|vitest|playwright|karma|ava)\.conf[\w.]*|\.mocharc[\w.]*|\.rspec"
    r"|Makefile|Cargo\.toml|nextest\.toml|pom\.xml|build\.gradle(?:\.kts)?)$"
)
RUNNER_NAMES = re.compile(
    r"(?i)(?<![a-z])(?:jest|vitest|mocha|ava|karma|jasmine|tape|node:test|playwright|cypress"
    r"|pytest|unittest|nose|junit|testng|nextest|rspec|minitest)(?=rc\b|[^a-z]|$)"
)


@dataclass(frozen=True)
class FrameworkSyntax:
    """Regular expressions for a test, an assertion and a skip in one language's test frameworks."""

    comment_or_string: str
    test: str
    assertion: str
    skip: str
    test_file_name: str = ""
    """The file names that the runner looks in, if it goes by name."""


_DOUBLE = r'"(?:[^"\\\n]++|\\[\s\S])*+"?'
_SINGLE = r"'(?:[^'\\\n]++|\\[\s\S])*+'?"
_CHAR = r"'(?:[^'\\\n]|\\[^\n][^'\n]{0,8})'"
_TRIPLE = r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+(?:""")?'
_BLOCK = r"/\*[\s\S]*?(?:\*/|\Z)"
_SLASHES = rf"(?P<comment>//[^\n]*|{_BLOCK})"

PYTHON = FrameworkSyntax(
    comment_or_string="|".join(
        (r"(?P<comment>#[^\n]*)", _TRIPLE, _TRIPLE.replace('"', "'"), _DOUBLE, _SINGLE)
    ),
    test=r"^class (?P<owner>\w+)(?:\(\s*+(?P<base>\w+)(?!,))?"
    r"|^(?P<indent>[ \t]*+)(?:async )?def (?P<name>test\w*)",
    assertion=r"(?=[_adeforw])\b(?<!def )(?:assert\b|(?:_?assert\w++|fail(?:If\w*+|Unless\w*+)?"
    r"|raises(?:_regexp?)?|warns|deprecated_call|eq_|ok_|expect)\(|raise AssertionError)",
    skip=r"(?=[@_imprs])"
    r"(?:@(?:\w+\.){0,3}(?:skip\w*|expectedFailure|xfail|XFAIL|SKIP)\b|\bmark\.(?:skip|skipif|xfail)\b"
    r"|\b(?<!def )(?:skipTest|importorskip|pytest\.(?:skip|xfail|exit))\(|(?<![.\w@])(?<!def )skip\("
    r"|\braise (?:\w+\.){0,3}SkipTest|\b__test__ *= *False)",
    test_file_name=r"^test.*\.py$|_tests?\.py$",
)
JAVASCRIPT = FrameworkSyntax(
    comment_or_string=rf"(?=[/\"'`])(?:(?P<comment>(?<!\\)(?://[^\n]*|{_BLOCK}))|{_DOUBLE}|{_SINGLE}"
    r"|`(?:[^`\\]++|\\[\s\S])*+`?"
    r"|(?<=[(,= ])/(?![ =])(?:[^/\\\n]|\\.){1,200}+/(?=[a-z]{0,6}[,.;)]))",
    test=r"(?=[fistx])(?:(?<![.\w$])|(?<=\bt\.)|(?<=Deno\.)|(?<=QUnit\.))(?:[xf]?it|x?test|specify)"
    r"(?:\.(?:only|skip|skipIf|runIf|todo|each|for|concurrent|serial|failing|fails|fixme))*+"
    r'\s*+(?:\(\s*+(?P<name>"\w*")?|(?="))',
    assertion=r"(?=[.aet])(?:\b(?:expect(?:\.soft|TypeOf|Type|Error)?|assert\w*+(?:\.\w+){0,2})\s*+[(<]|\.should\b"
    r"|\bt\.(?!test|end|plan|teardown|log|comment|skip|todo|context|mock)\w+\()",
    skip=r"(?=[cdfiopstx])(?:\b(?:it|test|describe|suite|context|this|t|ctx)(?:\.\w+)?"
    r"\.(?:skip|skipIf|runIf|only|todo|failing|fails|fixme)\b"
    r"|(?<![.\w$])(?:xit|xtest|xdescribe|fit|fdescribe|pending)[(.]|\b(?:skip|only|todo): *true)",
    test_file_name=r"[._-](?:test|spec)\.\w+$",
)
GO = FrameworkSyntax(
    comment_or_string=rf"{_SLASHES}|{_DOUBLE}|{_CHAR}|`[^`]*+`?",
    test=r"^func (?:\([^)\n]{0,80}\) )?(?P<name>(?:Test|Fuzz|Example)(?![a-z])\w*)\(",
    assertion=r"\b(?:t|tb|b|f|c|T\(\))\.(?:Errorf?|Fatalf?|Fail|FailNow|Assert|Check)\("
    r"|\b(?:assert|require|is|s|suite)\.(?!New\(|T\(|Run\()[A-Z]\w*+\(|\b(?:Expect|Eventually|assert\w*+)\(",
    skip=r"\b(?:t|tb|b|f|T\(\))\.Skip(?:f|Now)?\(|\b[XPF](?:It|Describe|Context)\(",
    test_file_name=r"_test\.go$",
)
RUST = FrameworkSyntax(
    comment_or_string=rf'{_SLASHES}|\br(?P<hashes>#{{0,8}})"[\s\S]*?(?:"(?P=hashes)|\Z)'
    rf'|"(?:[^"\\]++|\\[\s\S])*+"?|{_CHAR}',
    test=r"#\[(?:\w+::)?(?:test|rstest|test_case|quickcheck)\b(?:[^{]{0,400}?\bfn (?P<name>\w+))?",
    assertion=r"\b(?:\w{0,20}assert\w*+|panic|unreachable)!|#\[should_panic",
    skip=r"#\[ignore\b|#\[cfg_attr\([^\]]{0,200}\bignore\b|#\[cfg\((?:any\(\)|false|FALSE)\)",
)
JAVA = FrameworkSyntax(
    comment_or_string=rf"{_SLASHES}|{_TRIPLE}|{_DOUBLE}|{_CHAR}",
    test=r"(?:@(?:\w+\.){0,5}(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b[^;]{0,400}?\b(?:void|fun) "
    r"|\bpublic void (?=test))(?P<name>\w+|`[^`\n]{0,200}`)",
    assertion=r"\b(?<!void )(?:assert\w*+|verify\w*+|fail|expect\w*+)\s*+[({<]|\bassert |\(expected *=",
    skip=r"@(?:\w+\.){0,5}(?:Disabled\w*|Enabled(?:If|On|For)\w*|Ignore)\b|\bassum(?:e[A-Z]\w*|ingThat)\("
    r"|\benabled *= *false",
    test_file_name=r"^Test|(?:Tests?|TestCase|IT)\.\w+$",
)
CSHARP = replace(
    JAVA,
    test=r"\[(?:Fact|Theory|Test|TestMethod)\b(?:[^;{]{0,400}?\b(?:void|Task) (?P<name>\w+))?",
    assertion=r"\b\w{0,20}Assert\.\w++\s*+[(<]|\.Should\w*+\(|\.Verify\w*+\(",
    skip=r"\[(?:Ignore|Explicit)\b|\bSkip *=",
    test_file_name="",
)
RUBY = FrameworkSyntax(
    comment_or_string=rf"(?P<comment>#[^\n]*)|{_DOUBLE}|{_SINGLE}",
    test=r'^[ \t]*+(?:def (?=test_)|(?:[xf]?it|test|specify|scenario)[ (]+)(?P<name>"\w*"|\w+|\{)',
    assertion=r"\b(?:assert\w*+|refute\w*+|expect|is_expected|should(?:_not)?|must_\w++|wont_\w++)\b",
    skip=r"^[ \t]*+(?:skip|pending|xit|xdescribe|xcontext|fit|fdescribe)\b",
    test_file_name=r"_(?:spec|test)\.rb$|^test_",
)
PHP = FrameworkSyntax(
    comment_or_string=rf"(?P<comment>(?://|#(?!\[))[^\n]*|{_BLOCK})|{_DOUBLE}|{_SINGLE}",
    test=r"(?:#\[[\w\\]{0,40}Test\][^;{]{0,400}?\bfunction |\bpublic function (?=test)"
    r'|^[ \t]*+(?:it|test)\(\s*+(?="))(?P<name>\w+|"\w*")',
    assertion=r"\b(?<!function )(?:assert\w*+|expect\w*+|fail)\(",
    skip=r"\bmarkTest(?:Skipped|Incomplete)\(|\)\s*+->(?:skip|only|todo)\(",
    test_file_name=r"Test\.php$",
)
SWIFT = FrameworkSyntax(
    comment_or_string=rf"{_SLASHES}|{_TRIPLE}|{_DOUBLE}",
    test=r"(?:@Test\b[^{]{0,400}?\bfunc |\b(?<!private )func (?=test))(?P<name>\w+)",
    assertion=r"\bXCT(?:Assert\w*+|Fail|Unwrap)\(|#(?:expect|require)\b|\b(?:expect|Issue\.record)\(",
    skip=r"\bXCT(?:Skip\w*+|ExpectFailure)\b|[(,] ?\.disabled\(|\bwithKnownIssue\b",
)
DART = FrameworkSyntax(
    comment_or_string="|".join((_SLASHES, _TRIPLE, _TRIPLE.replace('"', "'"), _DOUBLE, _SINGLE)),
    test=r'(?<![.\w])(?:test|testWidgets)\(\s*+(?P<name>"\w*")?',
    assertion=r"\b(?:expect\w*+|verify\w*+|check|fail)\(",
    skip=r'\b(?:skip|solo): *+(?:true|")|@Skip\(|\bmarkTestSkipped\(',
    test_file_name=r"_test\.dart$",
)
ELIXIR = FrameworkSyntax(
    comment_or_string=rf"(?P<comment>#[^\n]*)|{_TRIPLE}|{_DOUBLE}",
    test=r'^[ \t]*+(?:test|property)[ (](?P<name>"\w*")',
    assertion=r"\b(?:assert\w*+|refute\w*+|flunk)\b",
    skip=r"@(?:module|describe)?tag (?::skip\b|skip:)",
    test_file_name=r"_test\.exs$",
)
SCALA = replace(
    JAVA,
    test=r'(?:(?<![.\w])(?:test|it|property)\(|@Test\s++def |(?="\w*+" (?:in|>>) ))(?P<name>"\w*"|\w+)',
    assertion=r"\b(?:assert\w*+|intercept|verify|fail)\s*+[(\[{]|\b(?:should|must)\w*+\b(?! *+[\"{])",
    skip=r'(?<![.\w])ignore\(|" ignore\b|"\.(?:ignore|only)\b|@Ignore\b|^[ \t]*+(?:pending|cancel)\b',
    test_file_name="",
)
CPP = FrameworkSyntax(
    comment_or_string=rf"{_SLASHES}|{_DOUBLE}|{_CHAR}",
    test=r"^[ \t]*+(?:(?:TYPED_)?TEST(?:_[FP]|_CASE\w*+)?|SCENARIO|BOOST_\w{1,20}_TEST_CASE)"
    r'\(\s*+(?:\w++,\s*+)?(?P<name>"\w*"|\w+)',
    assertion=r"\b(?:(?:BOOST_)?(?:EXPECT|ASSERT|REQUIRE|CHECK)\w*+|BOOST_TEST|FAIL|assert)\(",
    skip=r"\bDISABLED_\w|\b(?:GTEST_)?SKIP\(",
)

SYNTAX_BY_SUFFIX = {
    ".py": PYTHON,
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), JAVASCRIPT),
    ".go": GO,
    ".rs": RUST,
    ".java": JAVA,
    ".kt": JAVA,
    ".cs": CSHARP,
    ".rb": RUBY,
    ".php": PHP,
    ".swift": SWIFT,
    ".dart": DART,
    ".exs": ELIXIR,
    ".scala": SCALA,
    **dict.fromkeys((".cc", ".cpp", ".cxx"), CPP),
}

_TRUE = r"(?:[Tt]rue|1|not False)"
_NESTED = r"[(\[{](?:[^()\[\]{}]++|[(\[{](?:[^()\[\]{}]++|[(\[{][^()\[\]{}]*+[)\]}])*+[)\]}])*+[)\]}]"
_VALUE = rf"(?:[^()\[\]{{}},\s]++|{_NESTED}){{1,20}}+"
# Each starts with a literal, which the regular expression engine finds at the speed of a plain search.
VACUOUS = (
    rf"assert {_TRUE} *(?:$|[,;]|or\b)",
    rf"assert(?:True|_|!|\.(?:ok|True|isTrue))?\(\s*+(?:t, )?{_TRUE}\s*+(?:[,)]|or\b|\|\|)",
    r"assertFalse\(\s*+[Ff]alse\s*+[,)]",
    r"assert[^\n]{0,200}?(?: or|\|\|) [Tt]rue\b",
    r"expect\((?:true|false|\d+)\)\.to(?:BeTruthy|BeFalsy|BeDefined)",
    # With no matcher.
    rf"expect(?<=\sexpect){_NESTED}(?=;|\n\s*+[^\s.,)])",
    # A value compared with itself.
    rf"assert(?:True|!)?[ (]\s*+({_VALUE}) (?:={{2,3}}|is) \1\s*?(?:$|[,;)])",
    rf"assert(?!\.?[Nn]ot)(?:\.?\w{{0,20}}[eE]quals?|Is|Same|_eq!)\(\s*+(?:t, )?({_VALUE}),\s*+\1\s*+[,)]",
    rf"eq_\(\s*+({_VALUE}),\s*+\1\s*+[,)]",
    rf"expect\(({_VALUE})\)\.to[\w.]{{0,20}}\(\1\)",
    # Assertions that are never reached, or whose failure is swallowed.
    r"if \(?(?:[Ff]alse|0)\b\)? *(?::|\{|&&|and\b)",
    r"\n([ \t]++)return;? *\n\n*+\1(?=[\w@])",
    r"except \(?AssertionError\b[^\n]{0,40}:\s*+pass\b",
    r"suppress\(AssertionError",
)
_TUPLE = rf"\((?:[^()\[\]{{}},]++|{_NESTED})++,(?:[^()\[\]{{}}]++|{_NESTED})*+\)"
ASSERTED_TUPLE = rf"assert(?: ?{_TUPLE} *(?:$|,)|(?:True|_)\(\s*+{_TUPLE}\s*+[,)])"
"""Always true in Python, and a call elsewhere."""
