# Services. All but the last only hold room on external nodes.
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
- name: ci
  count: 48
  hold: true
  resources: {cpu: 10, memory: 24Gi}
  labels: [app:ci]
  affinities:
    - on: pool=general, disk in (ssd,nvme)
    - not-with: app=api
  spread: [{over: rack}]
- name: inference
  count: 20
  hold: true
  resources: {cpu: 12, memory: 64Gi, gpu: 2}
  labels: [app:inference]
  restart: always
  affinities:
    - on: pool=gpu, driver>=550, card!=H100
    - prefer-on: card=L40S
  limits: [{per: node, max: 2}]
# This one really runs, though like the examples it only pretends to listen.
- name: heartbeat
  count: 3
  command: 'while :; do echo "$(date +%T) beat from $BERTH_NODE"; sleep 2; done'
  restart: always
  ports: [status]
  ready: exec:true
  affinities:
    - not-on: card
  spread: [{over: zone}]
