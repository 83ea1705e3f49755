title: Stooq
prices:
  signature: [OpenInt, close]
  as_traded: false
