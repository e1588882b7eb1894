# MAD and SGAT against their controls, at equal steps. See docs/suite.md.
title: MAD and SGAT on five shifts
model: small
shifts: suite.yml
seeds: [0, 1, 2]

rows:
  Source only: {method: source}
  Revised SCG: {method: mad_revised, options: {model.adversary: None}}
  Revised MAD: {method: mad_revised}
  SGAT without weights: {method: sgat, options: {model.weighting: None}}
  SGAT: {method: sgat}
