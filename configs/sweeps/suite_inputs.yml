# Adaptation without the source, and with ten labelled images of the target. See docs/suite.md.
# The first three rows are those of suite.yml, so the two files share their runs.
title: Without the source, and with a few labels
model: small
shifts: suite.yml
seeds: [0, 1, 2]

rows:
  Source only: {control: source, like: Adapt}
  Oracle: {control: oracle, like: Adapt}
  Adapt: {method: adapt}

  Adapt with ten labels: {method: adapt, target_labels: 10}
  Plain with ten labels: {method: source, target_labels: 10}

  Adapted with the source: {method: adapt, start: Source only}
  Adapted source-free: {method: source_free, start: Source only, use_source: false, steps: 300}
  Adapted source-free five times as long: {method: source_free, start: Source only, use_source: false, steps: 1500, seeds: [0]}
  Fine-tuned on ten labels: {method: source, start: Source only, use_source: false, target_labels: 10}
  Adapted on ten labels: {method: adapt, start: Source only, use_source: false, target_labels: 10}
