shop:
  target: prod
  outputs:
    prod: { type: firndb, path: ./shop, schema: prod, threads: 4 }
    dev: { type: firndb, path: ./shop, schema: dev, threads: 4 }
