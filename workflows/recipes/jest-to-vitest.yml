description: Jest tests to Vitest
goal: Replace Jest with Vitest
dependencies:
  - {name: vitest, version: ^3.2.0, dev: true}
groundwork: |
  Write a Vitest configuration that does what Jest's did, with `globals: true`, and delete Jest's: jest.config.js,
  jest.config.ts or the like. Both must collect the same test files. Make the scripts in package.json call `vitest run`.
  Remove jest, @types/jest and Jest's transformers from package.json. If coverage was collected, add
  @vitest/coverage-v8 at Vitest's version, and jsdom if tests ran in it.
  In a TypeScript project, add vitest/globals to the `types` that the tests see, as in tsconfig.json.
  If ESLint has eslint-plugin-jest or Jest's globals, give it @vitest/eslint-plugin and Vitest's globals instead.
guidance: |
  `vi` and the test functions are globals. Types such as Mock, Mocked and MockInstance, which replaces SpyInstance, are
  imported from vitest, and take the function's type as their one argument.
  A vi.mock factory returns the module's exports, with `default` for the default one. What it uses from the file must
  come from vi.hoisted. requireActual becomes `await vi.importActual`, and jest.setTimeout(n) becomes
  vi.setConfig({ testTimeout: n }). Modules in __mocks__ are used only after vi.mock, which does not affect require().
  Vitest does not wait for a `done` callback: return a promise. It calls a function that a hook returns, so a hook must
  not return a mock. mockReset restores the original implementation. Keep every test, and every assertion.
langs: [javascript, typescript]
patterns: [jest.$MEMBER]
grep:
  - '\bjest\.[A-Z]\w+'
  - '["'']@jest/globals["'']'
  - '(?:["''`],|Each\(|All\()\s*(?:async *)?(?:function *)?(?:\((?:[^()\n]*, *)?done\b(?=(?::[^\n]*)?\) *(?:=>|\{))|done(?= *=>))'
paths: ["*.js", "*.jsx", "*.mjs", "*.cjs", "*.ts", "*.tsx", "*.mts", "*.cts"]
atomic: true

rules:
  - pattern: jest.$METHOD
    rewrite: vi.$METHOD
    where:
      METHOD: >-
        (?x) fn|spyOn|mocked|isMockFunction|clearAllMocks|resetModules|unmock|use(Fake|Real)Timers|(set|getReal)SystemTime
        |(advanceTimersByTime|advanceTimersToNextTimer|runAllTimers|runOnlyPendingTimers)(Async)?|clearAllTimers|getTimerCount
  - pattern: jest.mock($MODULE)
    rewrite: vi.mock($MODULE)

cases:
  - name: mocks and timers
    before: |
      jest.mock('./clock');
      const tick = jest.fn(() => 1);
      jest.useFakeTimers();
    after: |
      vi.mock('./clock');
      const tick = vi.fn(() => 1);
      vi.useFakeTimers();
  - name: a factory
    expect: author
    before: jest.mock('./name', () => 'Ada');
    after: "vi.mock('./name', () => ({ default: 'Ada' }));"
  - name: a type
    expect: author
    path: spawn.ts
    before: "let spawn: jest.Mock;"
    after: |
      import type { Mock } from 'vitest';
      let spawn: Mock;
  - name: a done callback
    expect: author
    before: it('closes', (done) => server.close(done));
    after: it('closes', () => new Promise((resolve) => server.close(resolve)));
  - name: a done callback after a table's values
    expect: author
    before: |
      test.each(ports)(
        'closes %s',
        (port, done) => close(port, done),
      );
    after: |
      test.each(ports)(
        'closes %s',
        (port) => new Promise((resolve) => close(port, resolve)),
      );
  - name: a file's name
    expect: no-site
    before: const config = 'jest.config.js';
