# The work that fills the demo's map. All but the last only hold room on external nodes.
- name: postgres
  count: 6
  hold: true
  resources: {cpu: 16, memory: 192Gi}
  labels: [app:postgres]
  restart: always
  affinities:
    - on: pool=memory
    - not-with: app=postgres
      scope: rack
- name: search
  count: 18
  hold: true
  resources: {cpu: 24, memory: 256Gi}
  labels: [app:search]
  restart: always
  affinities:
    - on: pool=memory, disk=nvme
  spread: [{over: zone, maxSkew: 1}]
- name: api
  count: 24
  hold: true
  resources: {cpu: 6, memory: 12Gi}
  labels: [app:api]
  restart: always
  affinities:
    - on: pool=general, !spot
    - prefer-with: app=postgres
      scope: rack
  spread: [{over: zone, maxSkew: 1}]
- name: render
  count: 36
  hold: true
  resources: {cpu: 20, memory: 48Gi}
  labels: [app:render]
  affinities:
    - on: pool=general
    - prefer-on: spot
    - prefer-not-on: zone=east
- name: ci
  count: 48
  hold: true
  resources: {cpu: 10, memory: 24Gi}
  labels: [app:ci]
  affinities:
    - on: pool=general, disk in (ssd,nvme)
    - not-with: app=api
  spread: [{over: rack}]
- name: pretrain
  count: 12
  hold: true
  resources: {cpu: 56, memory: 384Gi, gpu: 8}
  together: zone
  affinities:
    - on: pool=gpu, card=H100
- name: inference
  count: 20
  hold: true
  resources: {cpu: 12, memory: 64Gi, gpu: 2}
  labels: [app:inference]
  restart: always
  affinities:
    - on: pool=gpu, driver>=550
    - prefer-on: card=L40S
  limits: [{per: node, max: 2}]
- name: notebooks
  count: 10
  hold: true
  resources: {cpu: 4, memory: 16Gi, gpu: 0.25}
  affinities:
    - on: pool=gpu, card=A100
# It waits for pretrain.
- name: sweep
  count: 4
  hold: true
  resources: {cpu: 32, memory: 256Gi, gpu: 8}
  affinities:
    - on: pool=gpu, card=H100
    - not-on: zone=west
- name: heartbeat
  count: 2
  command: 'n=0; while :; do n=$((n+1)); echo "$(date +%T) beat $n from $BERTH_NODE"; sleep 2; done'
  restart: always
  affinities:
    - not-on: card
  spread: [{over: zone}]
