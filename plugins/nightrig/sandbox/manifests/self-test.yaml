# A node can be Ready and yet unable to run pods or carry their traffic. The client ends well only
# once it has found the server by name and fetched a page from it through the Service.
apiVersion: v1
kind: Pod
metadata:
  name: self-test-client
  namespace: kube-system
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 0
  automountServiceAccountToken: false
  containers:
    - name: client
      image: busybox:1.37
      command:
        - sh
        - -c
        - until timeout 2 wget -q -O - http://self-test:8080/hostname; do sleep 0.1; done
---
apiVersion: v1
kind: Pod
metadata:
  name: self-test-server
  namespace: kube-system
  labels:
    app: self-test
spec:
  terminationGracePeriodSeconds: 0
  automountServiceAccountToken: false
  containers:
    - name: server
      image: busybox:1.37
      command: [httpd, -f, -p, "8080", -h, /etc]
---
apiVersion: v1
kind: Service
metadata:
  name: self-test
  namespace: kube-system
spec:
  selector:
    app: self-test
  ports:
    - port: 8080
