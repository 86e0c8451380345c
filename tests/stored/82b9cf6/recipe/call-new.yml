# Written by wf-bot migrate --save-recipe, which may replace it while this line is here.
goal: Call new
name: call-new
langs:
- python
patterns:
- old($A)
rules:
- pattern: old($A)
  rewrite: new($A)
  shapes:
  - 'code: old(_)'
