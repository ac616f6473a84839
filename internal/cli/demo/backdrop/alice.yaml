- name: pretrain
  count: 8
  hold: true
  resources: {cpu: 56, memory: 384Gi, gpu: 8}
  timeLimit: 4h
  together: zone
  affinities:
    - on: pool=gpu, card=H100, zone=east
# These two really run. The first indexes end at once, so that there are results to see, and a few fail.
- name: sweep
  count: 96
  maxRunning: 6
  timeLimit: 3m
  command: |
    echo "trying seed $BERTH_INDEX"
    if [ "$BERTH_INDEX" -ge 30 ]; then sleep 150; fi
    if [ $((BERTH_INDEX % 11)) = 7 ]; then echo "the loss is NaN at step $((BERTH_INDEX * 40))" >&2; exit 1; fi
    echo "accuracy 0.$((800 + BERTH_INDEX))"
  affinities:
    - not-on: card
- name: summary
  afterAny: [sweep]
  command: echo "the sweep is over"
