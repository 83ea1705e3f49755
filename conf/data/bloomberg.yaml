title: Bloomberg
earnings:
  signature: [ann_date, reported, [per, per_end, comp]]
  columns:
    actual: [comp, reported]  # Comp is the figure that is comparable with the estimate
    period_end: [per_end]
  share_basis: adjusted
prices: &prices
  signature: [[px_last, last_price]]
  columns:
    close: [px_last, last_price]
    adjusted_close: [tot_return_index_gross_dvds]
market: *prices
