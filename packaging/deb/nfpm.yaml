# dist.sh runs nfpm in a copy of this directory, with the package's files under usr.
name: berth
arch: ${ARCH}
version: ${NUMBER}
version_schema: none
maintainer: ${MAINTAINER}
section: admin
priority: optional
description: |
  scheduler that places work by node attributes, and says why
  Berth runs processes on a fleet of machines, by rules about the machines'
  attributes and about other work. One program is the server, the agent and
  the command line. Its systemd units are left disabled.
depends: [passwd]
recommends: [runc]
contents:
  - {src: usr, dst: /usr, type: tree}
  - {src: lintian-overrides, dst: /usr/share/lintian/overrides/berth}
  - {src: server.env, dst: /etc/berth/server.env, type: config|noreplace, file_info: {mode: 0600}}
  - {src: agent.env, dst: /etc/berth/agent.env, type: config|noreplace, file_info: {mode: 0600}}
scripts:
  postinstall: postinst
  preremove: prerm
  postremove: postrm
