title: SimFin
earnings:
  signature: [SimFinId, publish_date]
  columns:
    date: [publish_date]
    <<: &accounts
      period_end: [report_date]
      income: [Net Income (Common), net_income]
      shares: [Shares (Basic)]
  share_basis: adjusted
  has_forecasts: false
fundamentals:
  signature: [SimFinId, report_date]
  columns:
    <<: *accounts
    equity: [equity_before_minority_interest, total_equity]
  share_basis: adjusted
