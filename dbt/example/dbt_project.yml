name: shop
profile: shop

seeds:
  shop:
    raw_orders:
      +column_types: { amount: "number(10, 2)" }
