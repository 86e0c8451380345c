"""Works out why the checks fail and what a fix must achieve. The rounds of `bot.migrate` then make it."""
