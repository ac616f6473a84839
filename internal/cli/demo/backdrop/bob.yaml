- name: render
  count: 36
  hold: true
  resources: {cpu: 20, memory: 48Gi}
  labels: [app:render]
  affinities:
    - on: pool=general
    - prefer-on: spot
    - prefer-not-on: zone=east
- name: distill
  count: 4
  hold: true
  resources: {cpu: 48, memory: 256Gi, gpu: 8}
  timeLimit: 90m
  affinities:
    - on: pool=gpu, card=H100, zone=east
- name: rlhf
  count: 5
  hold: true
  resources: {cpu: 24, memory: 128Gi, gpu: 4}
  timeLimit: 150m
  affinities:
    - on: pool=gpu, card=H100, zone=west
