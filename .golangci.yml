version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, nilerr, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming
    # Each package may import only what is listed; docs/architecture.md gives the reasons.
    depguard:
      rules:
        leaves:
          list-mode: strict
          files: ["**/internal/{refusal,scalar,spelling,nodeset}/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, github.com/hbollon/go-edlib]
        affinity:
          list-mode: strict
          files: ["**/affinity/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, golang.org/x/text]
        vocabulary:
          list-mode: strict
          files: ["**/{job,fleet,report}/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/job$, github.com/berth/berth/report$]
        placement:
          list-mode: strict
          files: ["**/internal/placement/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/internal/nodeset$, github.com/berth/berth/internal/refusal$,
             github.com/berth/berth/internal/scalar$, github.com/berth/berth/internal/spelling$, github.com/berth/berth/job$,
             github.com/berth/berth/report$]
        naive:
          list-mode: strict
          files: ["**/internal/naive/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, iter, maps, math$, math/big, math/bits, math/rand/v2, net/netip, path$, reflect, regexp,
             slices, strconv, strings, time, unicode, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/job$]
        attribute:
          list-mode: strict
          files: ["**/internal/attribute/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/job$, github.com/berth/berth/report$,
             golang.org/x/text]
        cluster:
          list-mode: strict
          files: ["**/internal/cluster/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, hash/fnv, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/internal/attribute$, github.com/berth/berth/internal/placement$,
             github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/job$, github.com/berth/berth/report$]
        wire:
          list-mode: strict
          files: ["**/internal/wire/*.go", "**/internal/wire/strictjson/*.go", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, github.com/berth/berth/affinity$, github.com/berth/berth/api/berth/v1$,
             github.com/berth/berth/fleet$, github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/job$, github.com/berth/berth/report$,
             google.golang.org/protobuf]
        stored:
          list-mode: strict
          files: ["**/internal/wire/stored/*.go", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, github.com/berth/berth/affinity$, github.com/berth/berth/internal/api/berth/stored/v1$,
             github.com/berth/berth/api/berth/v1$, github.com/berth/berth/fleet$, github.com/berth/berth/internal/attribute$,
             github.com/berth/berth/internal/cluster$, github.com/berth/berth/internal/placement$,
             github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/internal/wire$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, google.golang.org/protobuf]
        token:
          list-mode: strict
          files: ["**/internal/{token,home}/*.go", "!$test"]
          allow:
            [$gostd, golang.org/x/net/http/httpproxy$]
        client:
          list-mode: strict
          files: ["**/client/*.go", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, github.com/berth/berth/affinity$, github.com/berth/berth/api/berth/v1,
             github.com/berth/berth/fleet$, github.com/berth/berth/internal/home$, github.com/berth/berth/internal/refusal$,
             github.com/berth/berth/internal/scalar$, github.com/berth/berth/internal/spelling$,
             github.com/berth/berth/internal/token$, github.com/berth/berth/internal/wire$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, google.golang.org/protobuf]
        manifest:
          list-mode: strict
          files: ["**/internal/manifest/*.go", "**/internal/manifest/kube/*.go", "**/internal/kubeplan/*.go", "!$test"]
          allow:
            [$gostd, github.com/go-json-experiment/json, github.com/berth/berth/internal/manifest/kube$,
             github.com/berth/berth/internal/placement$,
             github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/job$, github.com/berth/berth/report$,
             github.com/tealeg/xlsx/v3, github.com/wlynxg/chardet, go.yaml.in/yaml/v3, golang.org/x/net/html/charset, golang.org/x/text]
        replay:
          list-mode: strict
          files: ["**/internal/replay/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/internal/manifest$, github.com/berth/berth/internal/placement$,
             github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/job$, github.com/berth/berth/report$,
             golang.org/x/sync]
        store:
          list-mode: strict
          files: ["**/internal/store/**", "!$test"]
          allow:
            [$gostd, github.com/klauspost/compress, github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, go.etcd.io, go.uber.org/zap, google.golang.org/grpc]
        leader:
          list-mode: strict
          files: ["**/internal/leader/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/internal/cluster$, github.com/berth/berth/internal/refusal$,
             github.com/berth/berth/internal/scalar$, github.com/berth/berth/internal/spelling$,
             github.com/berth/berth/internal/store$, github.com/berth/berth/internal/wire/stored$,
             github.com/berth/berth/job$, github.com/berth/berth/report$]
        auth:
          list-mode: strict
          files: ["**/internal/auth/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/internal/cluster$, github.com/berth/berth/internal/leader$,
             github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/internal/token$, github.com/berth/berth/job$,
             github.com/berth/berth/report$]
        agent:
          list-mode: strict
          files: ["**/internal/agent/**", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, github.com/klauspost/cpuid, github.com/berth/berth/affinity$,
             github.com/berth/berth/internal/api/berth/agent, github.com/berth/berth/fleet$, github.com/berth/berth/internal/agent,
             github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/internal/token$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/shirou/gopsutil, golang.org/x/sys, golang.org/x/text, google.golang.org/protobuf]
        yarn:
          list-mode: strict
          files: ["**/internal/yarn/*.go", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, github.com/munnerz/goautoneg, github.com/berth/berth/affinity$,
             github.com/berth/berth/api/yarn, github.com/berth/berth/fleet$, github.com/berth/berth/internal/refusal$,
             github.com/berth/berth/internal/scalar$, github.com/berth/berth/internal/spelling$,
             github.com/berth/berth/internal/wire/strictjson$, github.com/berth/berth/job$, github.com/berth/berth/report$,
             golang.org/x/text, google.golang.org/protobuf]
        web:
          list-mode: strict
          files: ["**/internal/web/*.go", "!$test"]
          allow:
            [$gostd]
        server:
          list-mode: strict
          files: ["**/internal/server/**", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, connectrpc.com/grpchealth, connectrpc.com/grpcreflect, github.com/prometheus/client_golang,
             github.com/berth/berth/affinity$, github.com/berth/berth/api, github.com/berth/berth/fleet$,
             github.com/berth/berth/internal/api/berth/agent,
             github.com/berth/berth/internal/auth$, github.com/berth/berth/internal/cluster$,
             github.com/berth/berth/internal/leader$, github.com/berth/berth/internal/refusal$,
             github.com/berth/berth/internal/scalar$, github.com/berth/berth/internal/server,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/internal/token$,
             github.com/berth/berth/internal/web$, github.com/berth/berth/internal/wire$,
             github.com/berth/berth/internal/wire/strictjson$, github.com/berth/berth/internal/yarn$,
             github.com/berth/berth/job$, github.com/berth/berth/report$, google.golang.org/protobuf]
        daemon:
          list-mode: strict
          files: ["**/internal/daemon/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/internal/agent$,
             github.com/berth/berth/internal/auth$, github.com/berth/berth/internal/cluster$,
             github.com/berth/berth/internal/home$, github.com/berth/berth/internal/leader$,
             github.com/berth/berth/internal/refusal$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/server$, github.com/berth/berth/internal/spelling$,
             github.com/berth/berth/internal/store$, github.com/berth/berth/internal/token$, github.com/berth/berth/job$,
             github.com/berth/berth/report$]
        cli:
          list-mode: strict
          files: ["**/internal/cli/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/affinity$, github.com/berth/berth/client$, github.com/berth/berth/examples$,
             github.com/berth/berth/fleet$, github.com/berth/berth/internal/agent$, github.com/berth/berth/internal/cluster$,
             github.com/berth/berth/internal/daemon$, github.com/berth/berth/internal/home$,
             github.com/berth/berth/internal/kubeplan$, github.com/berth/berth/internal/manifest/kube$,
             github.com/berth/berth/internal/agent/facts$, github.com/berth/berth/internal/manifest$, github.com/berth/berth/internal/refusal$,
             github.com/berth/berth/internal/replay$, github.com/berth/berth/internal/attribute$, github.com/berth/berth/internal/scalar$,
             github.com/berth/berth/internal/spelling$, github.com/berth/berth/internal/token$,
             github.com/berth/berth/internal/yarn$, github.com/berth/berth/job$, github.com/berth/berth/report$,
             github.com/spf13, golang.org/x/sys, golang.org/x/term, golang.org/x/text]
        main:
          list-mode: strict
          files: ["**/cmd/berth/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/internal/cli$]
        manual:
          list-mode: strict
          files: ["**/packaging/manual/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/internal/cli$, github.com/spf13]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/berth/berth]
