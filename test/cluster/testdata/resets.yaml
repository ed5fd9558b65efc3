resets:
  enabled: true
  bootTimeout: 30m # the test holds the boot while it upgrades each service
hooks:
  plugins:
    - {pluginName: note, state: ON}
    - {pluginName: resetRecord, state: "ON"}
  scripts:
    note: |
      #!/bin/sh
      echo "$1 $NPUGUARD_CHIP" >>/bench/hooks.log
