max-disk-usage: 100%
load: {window: 10s, windows: 1000, min-samples: 2}
auto:
  alert-after: 0
  heal: [brokers]
  notify: [{command: kbal-test-receiver}]
