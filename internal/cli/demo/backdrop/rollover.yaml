# The admin submits this last, so that the console has a rollover to show, and then a version to go back to.
- name: heartbeat
  count: 3
  command: 'while :; do echo "$(date +%T) a louder beat from $BERTH_NODE"; sleep 2; done'
  restart: always
  ports: [status]
  ready: exec:true
  affinities:
    - not-on: card
  spread: [{over: zone}]
