package kube

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/berth/berth/bench/process"
)

// plane is etcd, kube-apiserver and kube-scheduler, with every listener on 127.0.0.1.
type plane struct {
	bin, dir, token, gogc, configuration     string
	etcdPort, peerPort, apiPort, healthzPort string

	processes []*process.Process
	client    *kubernetes.Clientset
}

func (p *plane) path(name string) string { return filepath.Join(p.dir, name) }

// start runs one of the programs, and waits until it is ready.
func (p *plane) start(ctx context.Context, ready func() error, program string, args ...string) error {
	started, err := process.StartWith(ctx, []string{"GOGC=" + p.gogc}, p.dir, filepath.Join(p.bin, program), args...)
	if err != nil {
		return err
	}
	p.processes = append(p.processes, started)
	return started.Await(ready)
}

func (p *plane) stop() {
	for _, started := range slices.Backward(p.processes) {
		started.Kill()
	}
}

func (p *plane) startAPI(ctx context.Context) error {
	ports, err := process.FreePorts(4)
	if err != nil {
		return err
	}
	p.etcdPort, p.peerPort, p.apiPort, p.healthzPort, p.token = ports[0], ports[1], ports[2], ports[3], rand.Text()
	if err := p.writeFiles(); err != nil {
		return err
	}
	etcd, peer := "http://127.0.0.1:"+p.etcdPort, "http://127.0.0.1:"+p.peerPort
	err = p.start(ctx, healthy(ctx, &rest.Config{Host: etcd}, "/health"), "etcd", "--data-dir="+p.path("etcd"), "--log-level=warn",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return err
	}
	api := &rest.Config{
		Host: "https://127.0.0.1:" + p.apiPort, BearerToken: p.token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAFile: p.path("apiserver.crt")},
		ContentConfig:   rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
	}
	ready := func() (err error) {
		if err = healthy(ctx, api, "/readyz")(); err == nil {
			p.client, err = kubernetes.NewForConfig(api)
		}
		if err == nil {
			_, err = p.client.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
		}
		return err
	}
	return p.start(ctx, ready, "kube-apiserver", "--etcd-servers="+etcd, "--cert-dir="+p.dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+p.apiPort, "--endpoint-reconciler-type=none",
		"--token-auth-file="+p.path("tokens.csv"), "--authorization-mode=AlwaysAllow",
		"--service-account-issuer=bench", "--service-account-key-file="+p.path("accounts.key"), "--service-account-signing-key-file="+p.path("accounts.key"),
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
}

// startScheduler returns once the scheduler has read all nodes and pods.
func (p *plane) startScheduler(ctx context.Context) error {
	// The certificate of the health port is made in memory, so there is nothing to check it against.
	health := &rest.Config{Host: "https://127.0.0.1:" + p.healthzPort, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	return p.start(ctx, healthy(ctx, health, "/readyz"), "kube-scheduler",
		"--config="+p.path("scheduler.yaml"), "--feature-gates="+fastPath+"=true", "--bind-address=127.0.0.1", "--secure-port="+p.healthzPort)
}

func healthy(ctx context.Context, server *rest.Config, path string) func() error {
	return func() error {
		client, err := kubernetes.NewForConfig(server)
		if err != nil {
			return err
		}
		_, err = client.RESTClient().Get().AbsPath(path).MaxRetries(0).DoRaw(ctx)
		return err
	}
}

func (p *plane) writeFiles() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return err
	}
	for name, text := range map[string]string{
		"accounts.key":   string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})),
		"tokens.csv":     p.token + ",admin,admin,system:masters\n",
		"scheduler.yaml": p.configuration + fmt.Sprintf("clientConnection: {kubeconfig: %q, qps: -1}\n", p.path("kubeconfig")),
		"kubeconfig": fmt.Sprintf(`apiVersion: v1
kind: Config
clusters: [{name: bench, cluster: {server: "https://127.0.0.1:%s", certificate-authority: apiserver.crt}}]
users: [{name: admin, user: {token: %q}}]
contexts: [{name: bench, context: {cluster: bench, user: admin}}]
current-context: bench
`, p.apiPort, p.token),
	} {
		if err := os.WriteFile(p.path(name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
