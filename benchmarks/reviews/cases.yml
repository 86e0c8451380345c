# Real commits for measuring reviews. The labels are a model's, made from each later fix and its message.
#
# A commit with a `bug` was corrected by the commit `fix`. `outside` says that the diff alone does not show the bug.
# A commit without one is taken as clean: no later message names it, and nine tenths of its added code still stands.
# Each kind is sorted by language and commit id, and alternates between the halves. Tune only on `tuning`.

- repository: libuv/libuv
  commit: "1a91b51976a1adc6972081faa78b6b70022254d3"
  language: c
  half: tuning
  fix: "47e95602c45876a470430b85f98fddeb4e3ebe39"
  outside: false
  bug: "uv__drain returns before it stops POLLOUT unless the stream is shutting down, so the loop spins."

- repository: libuv/libuv
  commit: "3db07cc379a881d942eef6d2248afaef89a8857a"
  language: c
  half: held-out
  fix: "28d160f3dea256b198b7df887162e432a75cac4e"
  outside: false
  bug: "A stack limit that is no multiple of the page size makes pthread_attr_setstacksize fail, and aborts."

- repository: libuv/libuv
  commit: "4c2dcca27b80945d6b7063f0ea031b8a75a46a52"
  language: c
  half: tuning
  fix: "a74e54bc8fab57c02eabda907e7b5d10451d0a99"
  outside: true
  bug: "The assertion in the Unix uv_spawn does not allow the two new flags."

- repository: libuv/libuv
  commit: "90891b4232e91dbd7a2e2077e4d23d16a374b41d"
  language: c
  half: held-out
  fix: "daf04e83cb4551f0dcb7d62c17e0c8bfd5379d56"
  outside: false
  bug: "slow_io_work_running is decremented without the mutex."

- repository: libuv/libuv
  commit: "b5155dd2accad94c86dc89ad43d79d30dd9c971a"
  language: c
  half: tuning
  fix: "a9974da019b5942a2f38bb6a170a42645afd966a"
  outside: false
  bug: "A failed realloc overwrites nl with NULL, which the error path then dereferences."

- repository: junegunn/fzf
  commit: "1c7534f00966edca7c44054af199ca27aca0a80c"
  language: go
  half: held-out
  fix: "c7ee071efa0f988ba9613166798afc4b300ce761"
  outside: true
  bug: "--track reads the item at t.cy, which may be out of range, and panics."

- repository: junegunn/fzf
  commit: "c20954f020a16d6c013b59a894dead4cbfb52a83"
  language: go
  half: tuning
  fix: "9c47739c0edb1154aca6c1213b75d5e307bbc1db"
  outside: true
  bug: "t.cy is -1 when nothing matches, so replace-query panics."

- repository: junegunn/fzf
  commit: "cdcab267660473de1621b4a1d8c8f2d4d43f05ae"
  language: go
  half: held-out
  fix: "069d71a8401530028e2ea407904462ef8c435d88"
  outside: true
  bug: "The outer border is not redrawn, which leaves remains when a borderless preview window is hidden."

- repository: tj/commander.js
  commit: "28ff02a9e47a91a5e01adaf06ac49e127813759c"
  language: javascript
  half: tuning
  fix: "ad347172ad2563824566a74de6fad16ff525ef07"
  outside: true
  bug: "command:* is emitted with no arguments even for a program that has subcommands."

- repository: acornjs/acorn
  commit: "685b51e0ae1eabc9b629fd7d664ffe613b1bba54"
  language: javascript
  half: held-out
  fix: "2ed8f8f2b8730e00039603d0fd630a5aa2106502"
  outside: false
  bug: "The loose parser's parseIdent no longer consumes its token, and loops forever."

- repository: tj/commander.js
  commit: "9c38a951101efd4a9410ab782584eb160f295b23"
  language: javascript
  half: tuning
  fix: "c1171729b7aa79e4b0ef3f4687e7f8615bfddb9e"
  outside: true
  bug: "With only a short help flag, the help command does nothing for an executable subcommand."

- repository: acornjs/acorn
  commit: "cc88ecc4227fceb09898ba802b9f2cdb175b4468"
  language: javascript
  half: held-out
  fix: "331301e7f5bfdafb7ad92de4af07b3544dc09088"
  outside: true
  bug: "The loose parser has no this.type, so every import source becomes a dummy string."

- repository: acornjs/acorn
  commit: "ccfd59d044fa004f852cc4105d09782e0192e078"
  language: javascript
  half: tuning
  fix: "26054083289df8f0fe97afcaeef17b5f9f103c3c"
  outside: true
  bug: "A property named class or function after a dot pops a token context that was never pushed."

- repository: pallets/click
  commit: "695ca3406ba7ef12f5c49eeaa226f4cd13408f03"
  language: python
  half: held-out
  fix: "c2933658a64464bbb518eb723c239c1ab6196aa2"
  outside: false
  bug: "pass_obj keeps @pass_context, so the function gets the context as an extra argument."

- repository: tornadoweb/tornado
  commit: "70ea7a5a6ca956b613168c9d123ee7cc951054bf"
  language: python
  half: tuning
  fix: "c3ed68a31d66a203aff2a1ebd8a9baa68d526f3e"
  outside: true
  bug: "wsgi.py still reads _new_cookies, so no cookie is set under WSGI."

- repository: tornadoweb/tornado
  commit: "7b03cd62fb11ea708d0a15530a1bae83769d00c0"
  language: python
  half: held-out
  fix: "ecb3ea7543cc942659faf3d2144853018afa6139"
  outside: false
  bug: "The static root loses its trailing separator, so a sibling folder with the same prefix is served."

- repository: pylint-dev/astroid
  commit: "89dfb4857670a67920d0f3ab88857d697787901d"
  language: python
  half: tuning
  fix: "1f0f2f8f780c3b639307a5f326b3963fdd6fa160"
  outside: true
  bug: "The class inferred for a TypeVar loses the template's metaclass, so it is no longer subscriptable."

- repository: pylint-dev/astroid
  commit: "bbcc58bd52e7f295b77a8618b19b2364625590a2"
  language: python
  half: held-out
  fix: "b08166bf452852348fdf2c0c6aceb89997094742"
  outside: true
  bug: "always_load_extensions and optimize_ast are copied to each manager, so setting them is no longer shared."

- repository: pylint-dev/astroid
  commit: "d68f2935378ecce766c2ec9086c18e44d4b78572"
  language: python
  half: tuning
  fix: "caa8a647a801c8170e61a7d80ea8e723289e6950"
  outside: true
  bug: "The deque elts is rebound to a list while the outer loop still uses it as a deque."

- repository: pylint-dev/astroid
  commit: "dfe1ccce8576fd5854e7eb578985d10f464c1b67"
  language: python
  half: held-out
  fix: "d174ca24bde0bba7df63f024124381efe908330d"
  outside: true
  bug: "An empty list with a huge multiplier passes the size guard and raises OverflowError."

- repository: libuv/libuv
  commit: "bcc4f8fdde45471f30e168fe27be347076ebdf2c"
  language: c
  half: tuning

- repository: junegunn/fzf
  commit: "11fb4233f74ad8ca068ad15f1ec09bd8ff2953ee"
  language: go
  half: held-out

- repository: junegunn/fzf
  commit: "a09e411936244aa515519134dbbd938ae3cadcd4"
  language: go
  half: tuning

- repository: tj/commander.js
  commit: "84d9201e92d041825190a7fb8412959d4c1d1034"
  language: javascript
  half: held-out

- repository: expressjs/express
  commit: "d9d09b8b9041504b645f3173ca70ef173c7e1563"
  language: javascript
  half: tuning

- repository: tj/commander.js
  commit: "f4c7349a78a54ad424824d675da9158eba942e15"
  language: javascript
  half: held-out

- repository: expressjs/express
  commit: "f5a240636d71781c7875191d2048279efce5ad56"
  language: javascript
  half: tuning

- repository: pylint-dev/astroid
  commit: "00d7940aab5c74c495f1e202c551cf4354d44ed4"
  language: python
  half: held-out

- repository: pylint-dev/astroid
  commit: "8a5f885a6219ebb0eb16dedb5c97c6b72d5f2de5"
  language: python
  half: tuning

- repository: pallets/click
  commit: "b38cb0e2b1372c933ea42975632ee5792cef08cf"
  language: python
  half: held-out
