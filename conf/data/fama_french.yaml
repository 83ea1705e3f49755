title: Fama-French factors
market:
  signature: [[Mkt-RF, mkt_excess, market_excess], [rf, risk_free]]
  falls_back: false
  columns:
    date: [date, "", "Unnamed: 0", index]
    market_excess: [Mkt-RF, mkt_excess, market_excess]
    riskfree: [rf, risk_free]
    smb: [smb]
    hml: [hml]
    rmw: [rmw]
    cma: [cma]
    momentum: [mom, umd, wml, momentum]
  missing_numbers: [-99.99, -999]
