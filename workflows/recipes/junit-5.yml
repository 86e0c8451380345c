description: JUnit 4 tests to JUnit 5 (Jupiter)
goal: Migrate the tests from JUnit 4 to JUnit 5
groundwork: |
  In each pom.xml, build.gradle or build.gradle.kts, replace junit:junit with org.junit.jupiter:junit-jupiter, at a 5.x
  release and for tests only. Maven needs Surefire and Failsafe 2.22 or later. Gradle needs useJUnitPlatform() and, at
  run time, junit-platform-launcher. JUnit 5 needs Java 8 for the tests.
  Add org.hamcrest:hamcrest if tests use its matchers, and mockito-junit-jupiter if they use Mockito's runner or rule.
guidance: |
  An assertion's or assumption's message moves from the first argument to the last. Look at every call in the file:
  one whose arguments are all strings compiles in both orders.
  @Test(expected = E.class) becomes assertThrows around only the statement that throws, as does ExpectedException.
  timeout becomes @Timeout, which counts seconds unless it is given a unit.
  @RunWith(Enclosed.class) becomes @Nested on classes that are not static, Parameterized becomes @ParameterizedTest,
  JUnit4 is dropped, and other runners become @ExtendWith.
  TemporaryFolder becomes @TempDir, and @Category becomes @Tag.
  assertThat comes from org.hamcrest.MatcherAssert. Keep every test, and every assertion.
grep:
  - '\b(org\.junit\.(?!jupiter\b|platform\b)|junit\.framework\.)[\w.*]+'
  - '@(Before|After|BeforeClass|AfterClass|Ignore|Rule|ClassRule|RunWith|Category)\b'
  - '@Test\s*\(\s*(expected|timeout)\b'
paths: ["*.java"]
atomic: true

rules:
  - {regex: true, pattern: '\borg\.junit\.Test\b', rewrite: org.junit.jupiter.api.Test}
  - {regex: true, pattern: '\borg\.junit\.(Before|After)\b', rewrite: 'org.junit.jupiter.api.${1}Each'}
  - {regex: true, pattern: '\borg\.junit\.(Before|After)Class\b', rewrite: 'org.junit.jupiter.api.${1}All'}
  - {regex: true, pattern: '\borg\.junit\.Ignore\b', rewrite: org.junit.jupiter.api.Disabled}
  # AspectJ and Cucumber have annotations of these names too.
  - regex: true
    pattern: '@(Before|After)\b(?!\s*\()'
    rewrite: '@${1}Each'
    unless: &others {"*.java": '^import (?!org\.junit\.)[\w.]+\.(Before|After|BeforeClass|AfterClass|Ignore);'}
  - {regex: true, pattern: '@(Before|After)Class\b', rewrite: '@${1}All', unless: *others}
  - {regex: true, pattern: '@Ignore\b', rewrite: '@Disabled', unless: *others}
  - {regex: true, pattern: '^[ \t]*@RunWith\(JUnit4\.class\)\n', rewrite: ''}
  - regex: true
    pattern: '^import org\.junit\.(runner\.RunWith|runners\.JUnit4);\n(?![\s\S]*(@RunWith(?!\(JUnit4\.class\)\n)|(?<!@RunWith\()(?<!runners\.)\bJUnit4\.))'
    rewrite: ''
  # Only in a file with no assertThat, and no assertion with more arguments than it needs. A last number is a tolerance.
  - regex: true
    pattern: >-
      (?x) \borg\.junit\.Assert\.(\*|fail|assert\w+)(?=;)
      (?![\s\S]*\b(?:assertThat|assert(?:True|False|Null|NotNull)\(
      (?:"(?:\\.|[^"\\])*+"|[^(){},;"]|[({](?:[^(){}]|[({](?:[^(){}]|[({][^(){}]*+[)}])*+[)}])*+[)}])*+,
      |assert(?:Equals|NotEquals|ArrayEquals|Same|NotSame|Throws)\(
      (?:(?:"(?:\\.|[^"\\])*+"|[^(){},;"]|[({](?:[^(){}]|[({](?:[^(){}]|[({][^(){}]*+[)}])*+[)}])*+[)}])*+,){2}
      (?!\s*\d*(?:\.\d|\de)[\w.-]*\s*\))))
    rewrite: org.junit.jupiter.api.Assertions.$1

examples:
  - before: |
      import static org.junit.Assert.assertEquals;

      class SumTest {
          void adds() { assertEquals("the sum", 3, add(1, 2)); }
      }
    after: |
      import static org.junit.jupiter.api.Assertions.assertEquals;

      class SumTest {
          void adds() { assertEquals(3, add(1, 2), "the sum"); }
      }

cases:
  - name: a plain test class
    path: src/test/java/SumTest.java
    before: |
      import org.junit.Before;
      import org.junit.Ignore;
      import org.junit.Test;
      import static org.junit.Assert.*;

      public class SumTest {
          @Before
          public void reset() {}

          @Ignore("slow")
          @Test
          public void adds() { assertEquals("3", show(add(1, 2))); }
      }
    after: |
      import org.junit.jupiter.api.BeforeEach;
      import org.junit.jupiter.api.Disabled;
      import org.junit.jupiter.api.Test;
      import static org.junit.jupiter.api.Assertions.*;

      public class SumTest {
          @BeforeEach
          public void reset() {}

          @Disabled("slow")
          @Test
          public void adds() { assertEquals("3", show(add(1, 2))); }
      }
  - name: a message that would compile as the value
    expect: author
    before: |
      import static org.junit.Assert.assertNotNull;

      class A { void a() { assertNotNull(message, name); } }
    after: |
      import static org.junit.jupiter.api.Assertions.assertNotNull;

      class A { void a() { assertNotNull(name, message); } }
  - name: a message that is computed
    expect: author
    before: |
      import static org.junit.Assert.assertNotEquals;

      class A { void a() { assertNotEquals(name + " (a, b)", old, name(1, 2)); } }
    after: |
      import static org.junit.jupiter.api.Assertions.assertNotEquals;

      class A { void a() { assertNotEquals(old, name(1, 2), name + " (a, b)"); } }
  - name: the default runner, and arguments that are no message
    before: |
      import static org.junit.Assert.*;
      import org.junit.runner.RunWith;
      import org.junit.runners.JUnit4;

      @RunWith(JUnit4.class)
      class A { void a() { assertEquals(1.5, half(3, 2), 0.01); assertTrue("a, b".isEmpty()); } }
    after: |
      import static org.junit.jupiter.api.Assertions.*;

      class A { void a() { assertEquals(1.5, half(3, 2), 0.01); assertTrue("a, b".isEmpty()); } }
  - name: an expected exception
    expect: author
    before: |
      class A {
          @Test(expected = Overflow.class)
          void a() { add(1, 2); }
      }
    after: |
      class A {
          @Test
          void a() { assertThrows(Overflow.class, () -> add(1, 2)); }
      }
  - name: already migrated
    expect: no-site
    before: |
      import org.junit.jupiter.api.BeforeEach;

      class A { @BeforeEach void a() {} }
