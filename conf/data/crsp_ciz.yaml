title: CRSP, CIZ format
prices:
  signature: [permno, [dlycaldt, mthcaldt]]
  columns:
    date: [dlycaldt, mthcaldt]
    close: [dlyprc, mthprc, dlyclose]
    return: [dlyret, mthret]
    factor: [dlycumfacshr, mthcumfacshr, dlycumfacpr, mthcumfacpr]
    shares: [shrout]
  unsigned: [close]
  units: {shares: 1000}
  has_decimal_returns: true
  as_traded: true
  currency: USD
market:
  signature: [dlycaldt, dlytotret]
  falls_back: false
  columns:
    date: [dlycaldt]
    return: [dlytotret]
    series: [indno]
