version: "2"
run:
  allow-parallel-runners: true
  build-tags: [bench, browser, chaos, chart, cluster, manual, monitoring, node, packaging, upgrade]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gochecknoglobals
    - gochecknoinits
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    # Who may import whom. ARCHITECTURE.md shows the same as a table. Tests may import anything.
    depguard:
      rules:
        pure:
          list-mode: strict
          files: ["${config-path}/internal/model/**", "${config-path}/services/*/core/**", "!$test"]
          allow:
            - &proto github.com/npuguard/npuguard/proto/
            - &model github.com/npuguard/npuguard/internal/model/
            - bytes$
            - cmp$
            - crypto/sha256$
            - hash/fnv$
            - encoding/base64$
            - encoding/binary$
            - encoding/hex$
            - encoding/json$
            - errors$
            - fmt$
            - iter$
            - maps$
            - math$
            - net/netip$
            - path$
            - regexp$
            - slices$
            - sort$
            - strconv$
            - strings$
            - time$
            - unicode$
            - unicode/utf8$
            - github.com/klauspost/compress/s2$
            - google.golang.org/protobuf/encoding/protojson$
            - google.golang.org/protobuf/proto$
            - google.golang.org/protobuf/reflect/protoreflect$
            - k8s.io/api/core/v1$
            - k8s.io/apimachinery/pkg/apis/meta/v1$
            - k8s.io/apimachinery/pkg/types$
            - k8s.io/apimachinery/pkg/util/resourceversion$
            - k8s.io/apimachinery/pkg/util/validation$
        no-kubernetes:
          list-mode: lax
          files: ["${config-path}/internal/model/**", "${config-path}/services/*/core/**", "!${config-path}/services/cmwriter/core/**", "!$test"]
          deny: [{pkg: k8s.io, desc: only the cmwriter's core may use Kubernetes' data types}]
        host:
          list-mode: lax
          files: ["${config-path}/internal/host/**", "!$test"]
          deny: &ours [{pkg: github.com/npuguard/npuguard, desc: see the table of imports in ARCHITECTURE.md}]
          allow: [*proto, *model, &host github.com/npuguard/npuguard/internal/host/]
        config:
          list-mode: lax
          files: ["${config-path}/internal/config/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, &config github.com/npuguard/npuguard/internal/config/]
        driver:
          list-mode: lax
          files: ["${config-path}/internal/driver/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, &driver github.com/npuguard/npuguard/internal/driver]
        kube:
          list-mode: lax
          files: ["${config-path}/internal/kube/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, &kube github.com/npuguard/npuguard/internal/kube]
        bus:
          list-mode: lax
          files: ["${config-path}/internal/bus/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, &bus github.com/npuguard/npuguard/internal/bus]
        hub:
          list-mode: lax
          files: ["${config-path}/internal/hub/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, *bus, *kube, &hub github.com/npuguard/npuguard/internal/hub]
        plugin:
          list-mode: lax
          files: ["${config-path}/internal/plugin/**", "${config-path}/hook/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, *config, *driver, *bus, &plugin github.com/npuguard/npuguard/internal/plugin/, &hook github.com/npuguard/npuguard/hook]
        client:
          list-mode: lax
          files: ["${config-path}/client/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *bus]
        view:
          list-mode: lax
          files: ["${config-path}/internal/view/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, *config, *bus, *hub, &view github.com/npuguard/npuguard/internal/view/]
        bus-service:
          list-mode: lax
          files: ["${config-path}/services/bus/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, *config, *driver, *kube, *bus, *hub, *plugin, *hook, github.com/npuguard/npuguard/services/bus]
        detector-service:
          list-mode: lax
          files: ["${config-path}/services/detector/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, *config, *driver, *kube, *bus, *hub, *plugin, *hook, github.com/npuguard/npuguard/services/detector]
        upgrader-service:
          list-mode: lax
          files: ["${config-path}/services/upgrader/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, *config, *driver, *kube, *bus, *hub, *plugin, *hook, github.com/npuguard/npuguard/services/upgrader]
        resetter-service:
          list-mode: lax
          files: ["${config-path}/services/resetter/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, *config, *driver, *kube, *bus, *hub, *plugin, *hook, github.com/npuguard/npuguard/services/resetter]
        hookrunner-service:
          list-mode: lax
          files: ["${config-path}/services/hookrunner/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, *config, *driver, *kube, *bus, *hub, *plugin, *hook, github.com/npuguard/npuguard/services/hookrunner]
        cmwriter-service:
          list-mode: lax
          files: ["${config-path}/services/cmwriter/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, *config, *driver, *kube, *bus, *hub, *plugin, *hook, github.com/npuguard/npuguard/services/cmwriter]
        allocator-service:
          list-mode: lax
          files: ["${config-path}/services/allocator/**", "!$test"]
          deny: *ours
          allow: [*proto, *model, *host, *config, *driver, *kube, *bus, *hub, *plugin, *hook, github.com/npuguard/npuguard/services/allocator]
        kubectl: # and all of ours that it links, which must build for every system
          list-mode: lax
          files:
            - ${config-path}/cmd/kubectl-npuguard/**
            - ${config-path}/internal/kubectl/**
            - ${config-path}/internal/cli/verb/**
            - ${config-path}/internal/view/status/**
            - ${config-path}/internal/view/explain/**
            - ${config-path}/internal/view/term/**
            - ${config-path}/internal/view/catalogue/**
            - "!$test"
          deny: *ours
          allow:
            - *proto
            - *model
            - github.com/npuguard/npuguard/internal/host/retry
            - github.com/npuguard/npuguard/internal/host/version
            - github.com/npuguard/npuguard/internal/host/wakeup
            - github.com/npuguard/npuguard/internal/view/status
            - github.com/npuguard/npuguard/internal/view/explain
            - github.com/npuguard/npuguard/internal/view/term
            - github.com/npuguard/npuguard/internal/view/catalogue
            - github.com/npuguard/npuguard/internal/cli/verb
            - github.com/npuguard/npuguard/internal/kubectl
        cli:
          list-mode: lax
          files: ["${config-path}/internal/cli/**", "${config-path}/cmd/**", "!$test"]
          deny: [{pkg: github.com/npuguard/npuguard/internal/testkit, desc: it is for tests}]
    exhaustive:
      # A default hides a missing case. Only for these is it the rule: most of their values are alike to any one switch.
      ignore-types: '/(call|simulator|role)\.|npu\.Code$|v1\.(Assertion|Product|PodPhase)$'
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
