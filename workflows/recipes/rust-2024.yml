description: Rust crates from edition 2018 or 2021 to 2024, by cargo's own fixes
goal: Move to the 2024 edition of Rust
guidance: |
  cargo fix keeps the code's behaviour, so keep its edits, even where newer code would be shorter.
  The edition needs Rust 1.85: raise a lower rust-version to that, and no further.
# cargo prepares code for the next edition only, and leaves the manifests alone.
fixer: |
  set -e
  git grep -qE '^edition *= *"20(18|21|24)"' -- '*Cargo.toml' ||
    { echo 'No Cargo.toml has edition 2018 or later. Move to 2018 first.'; exit 2; }
  for from in 2018 2021; do
    manifests=$(git grep -lE "^edition *= *\"$from\"" -- '*Cargo.toml') || continue
    cargo fix --edition --workspace --bins --tests --examples --allow-dirty --allow-no-vcs --message-format short
    echo "$manifests" | while read -r file; do
      sed -i.old "s/^\(edition *= *\)\"$from\"/\1\"$((from + 3))\"/" "$file" && rm "$file.old"
    done
  done
paths: ["*.rs", "**/Cargo.toml"]
atomic: true
