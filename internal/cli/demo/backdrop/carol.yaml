- name: notebooks
  count: 10
  hold: true
  resources: {cpu: 4, memory: 16Gi, gpu: 0.25}
  affinities:
    - on: pool=gpu, card=A100
# It needs some of pretrain's nodes, so room is reserved for it.
- name: ablation
  count: 6
  gang: true
  hold: true
  resources: {cpu: 32, memory: 256Gi, gpu: 8}
  timeLimit: 3h
  affinities:
    - on: pool=gpu, card=H100, zone=east
# It is short enough to use the reserved room meanwhile.
- name: evals
  count: 16
  hold: true
  resources: {cpu: 16, memory: 64Gi, gpu: 4}
  timeLimit: 45m
  affinities:
    - on: pool=gpu, card=H100, zone=east
