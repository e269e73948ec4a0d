# Holds work in flight until the key `open` is added. Each pod that waits mounts it at /gate.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gate
data:
  wait.sh: |
    echo "waiting at the gate"
    until [ -e /gate/open ]; do
      sleep 1
    done
    exec "$@"
