# Every file that a study can write, so that a conflict in `out` is detected before it runs.
# A name may contain `*`. The tests fail if a study saves a file that is not declared here.
#
# include: other entries whose names also apply.
# files:   paths relative to the output directory.
# tables:  NAME stands for tables/NAME.csv, tables/NAME.tex and tables/NAME_formatted.csv.
# figures: NAME stands for figures/NAME.png and figures/NAME.pdf.

common:
  files: [manifest.json, results.json, report.html, methods.tex, tables/tables.xlsx]

formula:
  files:
    - formula/formula.json
    - formula/formula.txt
    - formula/formula.tex
    - formula/formula.wl
    - formula/formula.py
    - formula/formula.R
    - formula/formula.do
    - formula/no_*_export.txt

apply:
  include: [common, formula]
  files: [references.bib, predictions.csv]
  tables: [bins, curve, inputs]
  figures: [applied]

compare:
  include: [common, formula]
  files: [references.bib, dropped.csv, held_out.csv, split.csv]
  tables:
    - candidates
    - curves
    - erc_curves
    - estimates
    - industries
    - models
    - parameters
    - preparation
    - sample
    - tuning
  figures: [curves, erc, gains]

consistency:
  include: [common]
  files: [references.bib]
  tables: [by_size, curve, errors, measures, rates, runs, statistic]
  figures: [curve, rates]

events:
  include: [common]
  files: [references.bib, dropped.csv, events.csv]
  tables: [attrition, news, reaction, readings, statistics, timing]
  figures: [reaction]

forecast:
  include: [common]
  files: [references.bib]
  tables: [by_regressor, divergences, means, measures, medians]
  figures: [densities]

levels:
  include: [common]
  files: [references.bib, dropped.csv, firm_ercs.dta]
  tables:
    - correlations
    - decile_ercs
    - dependence
    - descriptives
    - ercs
    - estimates
    - firm_slopes_*
    - firm_years
    - firms
    - ice
    - identifiers
    - means
    - predictor_sets
    - predictor_tests
    - premia
    - pricing_errors
    - proxy_dependence
    - regressions
    - rejections
    - residuals
    - sample
    - subsample_*
    - surfaces
    - years
  figures:
    - dependence_*
    - erc_histograms
    - ercs
    - ice_*
    - premia
    - residuals_*
    - slopes
    - subsample_*
    - subsamples
    - surfaces_*

panel:
  include: [common]
  files: [references.bib, dropped.csv, panel.csv]
  tables: [attrition, readings, statistics, unpriced]

rerun:
  include: [common]
  tables: [differences, parts]

returns:
  include: [common, formula]
  files: [references.bib, dropped.csv]
  tables:
    - bins
    - candidates
    - classical_tests
    - curve_band
    - curves
    - diebold_mariano
    - erc
    - erc_band
    - erc_curves
    - erc_ranges
    - estimates
    - estimates_held_out
    - fits
    - front
    - generations
    - group_ercs
    - groups
    - j_regressions
    - models
    - not_run
    - parameters
    - points
    - predictions
    - sample
    - shape_tests
    - snooping
    - stability
    - stability_searches
    - valid_tests
    - window_tests
    - windows
    - winsorising
  figures: [curve, erc, events, front]

# study=returns with data.earnings, which builds its events first.
returns_from_downloads:
  include: [returns, events]
  files: [dropped_events.csv]

simulation:
  include: [common]
  files: [references.bib]
  tables: [curves, formulas, measures, replications, samples]
  figures: [difference, fits, response, sizes]

summary:
  include: [common]
  files: [references.bib]
  tables: [cells, differences, effects, estimates, unfinished]
  figures: ["*_curves", "*_heatmap"]
