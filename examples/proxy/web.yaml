# Three replicas of server.py, which is uploaded from this directory.
name: web
count: 3
restart: always
upload: .
command: [python3, server.py]
env: {VERSION: "1"}
ports: [http]
ready: http:http/
spread:
  - {over: node}
