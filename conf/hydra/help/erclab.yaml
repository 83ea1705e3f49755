defaults:
  - default

template: |
  erclab finds the shape of the relation between earnings and stock prices.

    erclab                                              the built-in simulated sample
    erclab study=returns data.path=events.csv out=DIR   your own table of surprise and car
    erclab data.path=events.csv data.columns.car=CAR3   a column with another name
    erclab study=levels data.path=panel.csv out=DIR     yearly ERCs from a panel of firm-years
    erclab study=compare data.path=FILE out=DIR         a found formula against a forest
    erclab -m gp=default,paper seed=0,1 out=DIR         a sweep, one folder a cell
    erclab study=summary data.path=DIR out=DIR2         a sweep as one table and report

  Studies: ${erclab.studies:}. Add --help after study=NAME to see its options.
  Search presets: gp=default, gp=paper. Named sweep: -m experiment=grid.
  A command that was stopped does only what is missing when you run it again.

  == Options: set with name=value, as in gp.runs=8 ==

  $CONFIG
  Hydra's own flags are listed by --hydra-help.
