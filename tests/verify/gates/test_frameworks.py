"""The test gates in further languages. Each case is a test, its assertion, and a way to skip it."""

import pytest

CASES = {
    "SumTest.php": (
        "<?php\nclass SumTest {\n%s}\n",
        "  #[Test]\n  public function NAME() { $this->assertSame(3, add()); }\n",
        "$this->assertSame(3, add());",
        ("{ $", "{ $this->markTestSkipped(); $"),
    ),
    "SumTests.swift": (
        "class SumTests: XCTestCase {\n%s}\n",
        "  func testNAME() throws { XCTAssertEqual(add(), 3) }\n",
        "XCTAssertEqual(add(), 3)",
        ("{ X", "{ try XCTSkipIf(slow); X"),
    ),
    "sum_test.dart": (
        "void main() {\n%s}\n",
        "  test('NAME', () { expect(add(), 3); });\n",
        "expect(add(), 3);",
        ("});", "}, skip: true);"),
    ),
    "sum_test.exs": (
        "defmodule SumTest do\n%send\n",
        '  test "NAME" do\n    assert add() == 3\n  end\n',
        "assert add() == 3",
        ("  test", "  @tag :skip\n  test"),
    ),
    "SumSpec.scala": (
        "class SumSpec extends AnyFlatSpec {\n%s}\n",
        '  it should "NAME" in { add() shouldBe 3 }\n',
        "add() shouldBe 3",
        ("{ add", "{\n    pending\n    add"),
    ),
    "sum_test.cc": (
        "#include <gtest/gtest.h>\n%s",
        "TEST(Sum, NAME) { EXPECT_EQ(add(), 3); }\n",
        "EXPECT_EQ(add(), 3);",
        ("Sum, ", "Sum, DISABLED_"),
    ),
}


@pytest.mark.parametrize("path", CASES)
def test_a_test_may_be_migrated_but_not_given_up(tripped, path):
    file, test, assertion, skip = CASES[path]

    def gates(edited):
        sides = (file % (test.replace("NAME", "a") + each.replace("NAME", "b")) for each in (test, edited))
        return tripped({path: tuple(sides)})

    assert gates(test.replace("add(", "sum(")) == set()
    assert gates("") == {"deleted-tests"}
    assert gates(test.replace(assertion, "")) == {"weakened-tests"}
    assert gates(test.replace(*skip)) == {"skipped-tests"}
