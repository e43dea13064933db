repo:
  namespace: krait
  api: v2.0
