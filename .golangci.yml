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
    # Each package may import only what is listed; docs/project/architecture.md gives the reasons.
    depguard:
      rules:
        input:
          list-mode: strict
          files: ["**/internal/input/**", "**/internal/grow/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv, strings,
             time, unicode, github.com/hbollon/go-edlib]
        vocabulary:
          list-mode: strict
          files: ["**/{affinity,job,fleet,report}/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, hash/fnv, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/input/, golang.org/x/text]
        sched:
          list-mode: strict
          files: ["**/internal/sched/*.go", "**/internal/sched/{undo,effort,heap}/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, hash/fnv, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/grow$,
             github.com/berth/berth/internal/input/, github.com/berth/berth/internal/sched/placement$,
             github.com/berth/berth/internal/sched/undo$, github.com/berth/berth/internal/sched/effort$,
             github.com/berth/berth/internal/sched/heap$, github.com/berth/berth/internal/sched/compact$]
        compact:
          list-mode: strict
          files: ["**/internal/sched/compact/*.go", "!$test"]
          allow: [encoding/binary, reflect, slices, strings, unsafe, github.com/berth/berth/job$]
        placement:
          list-mode: strict
          files: ["**/internal/sched/placement/**", "**/internal/sched/gpupack/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, hash/fnv, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/input/, github.com/berth/berth/internal/sched/placement/,
             github.com/berth/berth/internal/sched/undo$, github.com/berth/berth/internal/sched/effort$,
             github.com/berth/berth/internal/sched/gpupack$, github.com/berth/berth/internal/sched/heap$, github.com/berth/berth/internal/sched/compact$]
        oracle:
          list-mode: strict
          files: ["**/internal/sched/oracle/*.go", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, hash/fnv, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, math/rand/v2, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/job$]
        cluster:
          list-mode: strict
          files: ["**/internal/cluster/**", "!$test"]
          allow:
            [bytes, cmp, encoding/binary, errors, fmt, hash/fnv, hash/maphash, iter, maps, math$, math/big, math/bits, net/netip, path$, reflect, regexp, slices, strconv,
             strings, time, unicode, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/grow$,
             github.com/berth/berth/internal/input/, github.com/berth/berth/internal/cluster/,
             github.com/berth/berth/internal/sched$, github.com/berth/berth/internal/sched/placement$,
             github.com/berth/berth/internal/sched/undo$, github.com/berth/berth/internal/sched/effort$,
             github.com/berth/berth/internal/sched/heap$, github.com/berth/berth/internal/sched/compact$, sort, unsafe, golang.org/x/text]
        wire:
          list-mode: strict
          files: ["**/internal/wire/*.go", "**/internal/wire/{protocol,strictjson}/*.go", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, google.golang.org/protobuf, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/job$, github.com/berth/berth/report$, github.com/berth/berth/internal/input/,
             github.com/berth/berth/api/berth/v1$]
        stored:
          list-mode: strict
          files: ["**/internal/wire/stored/*.go", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, google.golang.org/protobuf, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/job$, github.com/berth/berth/report$, github.com/berth/berth/internal/grow$,
             github.com/berth/berth/internal/input/,
             github.com/berth/berth/api/berth/v1$, github.com/berth/berth/internal/api/berth/stored/v1$,
             github.com/berth/berth/internal/wire/protocol$,
             github.com/berth/berth/internal/cluster, github.com/berth/berth/internal/sched/placement$,
             github.com/berth/berth/internal/sched$, github.com/berth/berth/internal/sched/compact$,
             github.com/berth/berth/internal/wire$]
        archive:
          list-mode: strict
          files: ["**/internal/archive/*.go", "!$test"]
          allow:
            [$gostd]
        registry:
          list-mode: strict
          files: ["**/internal/registry/*.go", "!$test"]
          allow:
            [$gostd, github.com/google/go-containerregistry/pkg, github.com/berth/berth/job$, github.com/berth/berth/internal/input/]
        login:
          list-mode: strict
          files: ["**/internal/login/**", "!$test"]
          allow:
            [$gostd, golang.org/x/net/http/httpproxy$, github.com/berth/berth/internal/login/]
        client:
          list-mode: strict
          files: ["**/client/*.go", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, google.golang.org/protobuf, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/job$, github.com/berth/berth/report$, github.com/berth/berth/internal/input/,
             github.com/berth/berth/api/berth/v1, github.com/berth/berth/internal/login/, github.com/berth/berth/internal/wire$,
             github.com/google/go-containerregistry/pkg/authn$, github.com/google/go-containerregistry/pkg/name$,
             google.golang.org/genproto/googleapis/rpc/errdetails$, github.com/berth/berth/internal/archive$]
        files:
          list-mode: strict
          files: ["**/internal/files/**", "!**/filetest/**", "**/internal/kube/**", "!$test"]
          allow:
            [$gostd, github.com/go-json-experiment/json, github.com/tealeg/xlsx/v3, github.com/wlynxg/chardet, go.yaml.in/yaml/v3,
             golang.org/x/net/html/charset, golang.org/x/text, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$,
             github.com/berth/berth/job$, github.com/berth/berth/report$, github.com/berth/berth/internal/input/,
             github.com/berth/berth/internal/files, github.com/berth/berth/internal/kube, github.com/berth/berth/internal/sched$,
             github.com/berth/berth/internal/sched/placement$, github.com/berth/berth/internal/sched/compact$]
        readers:
          list-mode: lax
          files: ["**/internal/files/**", "**/internal/kube/*.go", "**/internal/kube/read/*.go", "!$test"]
          deny:
            - pkg: github.com/berth/berth/internal/sched
              desc: reading a file needs no scheduler
        replay:
          list-mode: strict
          files: ["**/internal/sched/{replay,batchlog}/*.go", "!$test"]
          allow:
            [$gostd, golang.org/x/sync, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/input/, github.com/berth/berth/internal/files,
             github.com/berth/berth/internal/sched$, github.com/berth/berth/internal/sched/placement$,
             github.com/berth/berth/internal/sched/effort$, github.com/berth/berth/internal/sched/compact$]
        store:
          list-mode: strict
          files: ["**/internal/server/store/**", "!$test"]
          allow:
            [$gostd, github.com/klauspost/compress, go.etcd.io, go.uber.org/zap, google.golang.org/grpc, github.com/berth/berth/internal/input/]
        leader:
          list-mode: strict
          files: ["**/internal/server/leader/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/input/, github.com/berth/berth/internal/cluster$,
             github.com/berth/berth/internal/server/store$, github.com/berth/berth/internal/wire/stored$]
        auth:
          list-mode: strict
          files: ["**/internal/server/auth/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/input/, github.com/berth/berth/internal/cluster$,
             github.com/berth/berth/internal/server/leader$, github.com/berth/berth/internal/login/token$]
        yarn:
          list-mode: strict
          files: ["**/internal/server/yarn/*.go", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, github.com/munnerz/goautoneg, golang.org/x/text, google.golang.org/protobuf,
             github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/input/, github.com/berth/berth/api/yarn,
             github.com/berth/berth/internal/wire/strictjson$]
        web:
          list-mode: strict
          files: ["**/internal/server/web/*.go", "!$test"]
          allow:
            [$gostd]
        server:
          list-mode: strict
          files: ["**/internal/server/*.go", "**/internal/server/{agents,intake,uploads}/*.go", "!$test"]
          allow:
            [$gostd, connectrpc.com/connect, connectrpc.com/grpchealth, connectrpc.com/grpcreflect, github.com/prometheus/client_golang, github.com/klauspost/compress/gzip$,
             google.golang.org/genproto/googleapis/rpc/errdetails$, golang.org/x/sync/errgroup$, github.com/berth/berth/internal/registry$,
             google.golang.org/protobuf, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/input/, github.com/berth/berth/api,
             github.com/berth/berth/internal/api/berth/agent, github.com/berth/berth/internal/cluster$,
             github.com/berth/berth/internal/login/token$, github.com/berth/berth/internal/wire$,
             github.com/berth/berth/internal/wire/protocol$,
             github.com/berth/berth/internal/wire/strictjson$, github.com/berth/berth/internal/server/agents$,
             github.com/berth/berth/internal/server/auth$, github.com/berth/berth/internal/server/intake$,
             github.com/berth/berth/internal/server/leader$, github.com/berth/berth/internal/server/web$,
             github.com/berth/berth/internal/archive$, github.com/berth/berth/internal/server/uploads$,
             github.com/berth/berth/internal/files/usagetable$,
             github.com/berth/berth/internal/server/yarn$]
        agent:
          list-mode: strict
          files: ["**/internal/agent/**", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/internal/wire$, github.com/berth/berth/internal/wire/protocol$,
             connectrpc.com/connect, github.com/creack/pty, github.com/berth/berth/api/berth/v1$, github.com/klauspost/cpuid, github.com/shirou/gopsutil, golang.org/x/sys, golang.org/x/text,
             google.golang.org/protobuf, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/input/, github.com/berth/berth/internal/agent,
             github.com/berth/berth/internal/api/berth/agent, github.com/berth/berth/internal/login/token$,
             github.com/berth/berth/internal/archive$, github.com/berth/berth/internal/registry$, github.com/google/go-containerregistry/pkg,
             github.com/klauspost/compress, github.com/opencontainers/runtime-spec, golang.org/x/sync/errgroup$, tags.cncf.io/container-device-interface]
        daemon:
          list-mode: strict
          files: ["**/internal/daemon/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/affinity$, github.com/berth/berth/fleet$, github.com/berth/berth/job$,
             github.com/berth/berth/report$, github.com/berth/berth/internal/input/, github.com/berth/berth/internal/agent$,
             github.com/berth/berth/internal/cluster$, github.com/berth/berth/internal/login/, github.com/berth/berth/internal/server$,
             github.com/berth/berth/internal/server/auth$, github.com/berth/berth/internal/server/leader$,
             github.com/berth/berth/internal/server/store$]
        cli:
          list-mode: strict
          files: ["**/internal/cli/**", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/internal/archive$, golang.org/x/sync/errgroup$,
             github.com/spf13, golang.org/x/sys, golang.org/x/term, golang.org/x/text, github.com/berth/berth/affinity$,
             github.com/berth/berth/fleet$, github.com/berth/berth/job$, github.com/berth/berth/report$,
             github.com/berth/berth/internal/input/, github.com/berth/berth/client$, github.com/berth/berth/examples$,
             github.com/berth/berth/internal/agent$, github.com/berth/berth/internal/agent/facts$, github.com/berth/berth/internal/cli,
             github.com/berth/berth/internal/cluster$, github.com/berth/berth/internal/daemon$, github.com/berth/berth/internal/files,
             github.com/berth/berth/internal/kube, github.com/berth/berth/internal/login/,
             github.com/berth/berth/internal/cluster/attribute$,
             github.com/berth/berth/internal/sched/batchlog$,
             github.com/berth/berth/internal/sched/replay$, github.com/berth/berth/internal/server/yarn$]
        cli-groups: # only the root imports a group of commands
          list-mode: lax
          files: ["**/internal/cli/*/*.go", "!$test"]
          deny:
            - {pkg: github.com/berth/berth/internal/cli/admin, desc: move what is shared to a package below the groups}
            - {pkg: github.com/berth/berth/internal/cli/ask, desc: move what is shared to a package below the groups}
            - {pkg: github.com/berth/berth/internal/cli/attr, desc: move what is shared to a package below the groups}
            - {pkg: github.com/berth/berth/internal/cli/demo, desc: move what is shared to a package below the groups}
            - {pkg: github.com/berth/berth/internal/cli/jobs, desc: move what is shared to a package below the groups}
            - {pkg: github.com/berth/berth/internal/cli/nodes, desc: move what is shared to a package below the groups}
            - {pkg: github.com/berth/berth/internal/cli/owners, desc: move what is shared to a package below the groups}
        main:
          list-mode: strict
          files: ["**/cmd/berth/*.go", "!$test"]
          allow:
            [$gostd, github.com/berth/berth/internal/cli$]
        manual:
          list-mode: strict
          files: ["**/packaging/manual/*.go", "!$test"]
          allow:
            [$gostd, github.com/spf13, github.com/berth/berth/internal/cli$]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/berth/berth]
