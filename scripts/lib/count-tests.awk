# Sums up the output of `cargo test` and pytest for scripts/test, whose exit code is in `status`.
# Cargo takes a test that skips for one that passed, so those are counted again here.

/^test result: / { passed += $4; failed += $6; ignored += $8 }

# This is pytest's last line.
/^[0-9]+ (passed|failed|errors?).* in [0-9.]+s/ {
  for (at = 2; at <= NF; at++) {
    if ($at ~ /^passed/) passed += $(at - 1)
    if ($at ~ /^(failed|error)/) failed += $(at - 1)
  }
}

/^---- .* stdout ----$/ { has_failed[$2] = 1 }

# `reference_files::skip` writes these, sometimes into the middle of one of cargo's lines.
match($0, /skipped [A-Za-z0-9_:]+: /) {
  name = substr($0, RSTART + 8, RLENGTH - 10)
  if (!(name in reason_of)) reason_of[name] = substr($0, RSTART + RLENGTH)
}

END {
  for (name in reason_of) {
    if (name in has_failed) continue
    tests_for[reason_of[name]]++
    skipped++
  }
  print ""
  for (reason in tests_for) printf "%d skipped: %s\n", tests_for[reason], reason | "sort -rn"
  close("sort -rn")
  if (ignored) printf "%d skipped: they need PyTorch, and scripts/test --all runs them\n", ignored
  if (status && !failed) {
    print "1 failed: a linter, an install, the build or a whole test program; see above"
    failed = 1
  }
  printf "%d passed, %d failed, %d skipped\n", passed - skipped, failed, skipped + ignored
}
