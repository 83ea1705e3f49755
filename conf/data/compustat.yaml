title: Compustat
fundamentals:
  signature: [datadate, csho]
  columns:
    period_end: [datadate]
    year: [fyear]
    income: [ib]
    equity: [ceq]
    shares: [csho]
    assets: [at]
    sic: [sich]
    current_sic: [sic]
    split_factor: [ajex]
  # The merged CRSP-Compustat files repeat a firm's accounts for each of its securities.
  keep: &standard {indfmt: [INDL], consol: [C], popsrc: [D], datafmt: [STD], curcd: [USD], curcdq: [USD],
                   linktype: [LU, LC], linkprim: [P, C]}
  units: {income: 1000000, equity: 1000000, shares: 1000000, assets: 1000000}
earnings:
  signature: [rdq, [epspxq, epsfxq]]
  columns:
    actual: [epspxq, epsfxq]
    period_end: [datadate]
    actual_factor: [ajexq]
    currency: [curcdq]
  keep: *standard
  share_basis: reported
  has_forecasts: false
prices:
  signature: [datadate, [prccd, prccm]]
  columns:
    date: [datadate]
    close: [prccd, prccm]
    factor: [ajexdi, ajexm]
    currency: [curcdd, curcdm]
  # TPCI 0 is a common share, and F a depositary receipt.
  keep: {primiss: [P], tpci: ["0", F], curcdd: [USD], curcdm: [USD]}
  as_traded: true
