package kube

// These types mirror the parts of Kubernetes' objects that bear on placing. The
// tag "also" lists a type's other fields; one without that tag is not checked
// for misspelt fields.

type metadata struct {
	_                 struct{}          `also:"annotations creationTimestamp deletionGracePeriodSeconds finalizers generation managedFields resourceVersion selfLink uid"`
	Name              string            `json:"name"`
	GenerateName      string            `json:"generateName"`
	Namespace         string            `json:"namespace"`
	Labels            map[string]string `json:"labels"`
	DeletionTimestamp string            `json:"deletionTimestamp"`
	OwnerReferences   []ownerReference  `json:"ownerReferences"`
}

type ownerReference struct {
	Kind       string  `json:"kind"`
	Name       string  `json:"name"`
	Controller boolean `json:"controller"`
}

type condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
	Reason string `json:"reason"`
}

type nodeObject struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Unschedulable boolean `json:"unschedulable"`
		Taints        []Taint `json:"taints"`
	} `json:"spec"`
	Status struct {
		Capacity    amounts     `json:"capacity"`
		Allocatable amounts     `json:"allocatable"`
		Conditions  []condition `json:"conditions"`
	} `json:"status"`
}

type podObject struct {
	_        struct{}  `also:"apiVersion kind"`
	Metadata metadata  `json:"metadata"`
	Spec     podSpec   `json:"spec"`
	Status   podStatus `json:"status"`
}

type podStatus struct {
	allocation
	Phase                 string            `json:"phase"`
	NominatedNodeName     string            `json:"nominatedNodeName"`
	Conditions            []condition       `json:"conditions"`
	ContainerStatuses     []containerStatus `json:"containerStatuses"`
	InitContainerStatuses []containerStatus `json:"initContainerStatuses"`
}

type containerStatus struct {
	allocation
	Name string `json:"name"`
}

// allocation is what the kubelet has granted, which during a resize is not what the spec asks.
type allocation struct {
	AllocatedResources amounts    `json:"allocatedResources"`
	Resources          *resources `json:"resources"`
}

type workloadObject struct {
	_        struct{}     `also:"apiVersion kind"`
	Metadata metadata     `json:"metadata"`
	Spec     workloadSpec `json:"spec"`
	Status   struct {
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

// workloadSpec serves every kind that has a pod template. A selector is a map in
// some and a labelSelector in others, and is not read: owners tell whose a pod is.
type workloadSpec struct {
	_              struct{} `also:"activeDeadlineSeconds backoffLimit backoffLimitPerIndex managedBy manualSelector maxFailedIndexes minReadySeconds paused persistentVolumeClaimRetentionPolicy podFailurePolicy podManagementPolicy podReplacementPolicy progressDeadlineSeconds revisionHistoryLimit selector serviceName strategy successPolicy templateGeneration ttlSecondsAfterFinished updateStrategy"`
	Replicas       *integer `json:"replicas"`
	Parallelism    *integer `json:"parallelism"`
	Completions    *integer `json:"completions"`
	CompletionMode string   `json:"completionMode"`
	Ordinals       struct {
		Start integer `json:"start"`
	} `json:"ordinals"`
	Suspend              boolean   `json:"suspend"`
	Scheduling           *struct{} `json:"scheduling"`
	VolumeClaimTemplates []struct {
		Metadata metadata `json:"metadata"`
	} `json:"volumeClaimTemplates"`
	Template podObject `json:"template"`
}

type cronJobObject struct {
	_        struct{} `also:"apiVersion kind status"`
	Metadata metadata `json:"metadata"`
	Spec     struct {
		_                 struct{}       `also:"failedJobsHistoryLimit schedule startingDeadlineSeconds successfulJobsHistoryLimit timeZone"`
		ConcurrencyPolicy string         `json:"concurrencyPolicy"`
		Suspend           boolean        `json:"suspend"`
		JobTemplate       workloadObject `json:"jobTemplate"`
	} `json:"spec"`
}

type runtimeClassObject struct {
	Metadata metadata `json:"metadata"`
	Overhead struct {
		PodFixed amounts `json:"podFixed"`
	} `json:"overhead"`
	Scheduling struct {
		NodeSelector map[string]string `json:"nodeSelector"`
		Tolerations  []Toleration      `json:"tolerations"`
	} `json:"scheduling"`
}

type limitRangeObject struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Limits []struct {
			Type           string  `json:"type"`
			DefaultRequest amounts `json:"defaultRequest"`
			Default        amounts `json:"default"`
			Max            amounts `json:"max"`
			Min            amounts `json:"min"`
		} `json:"limits"`
	} `json:"spec"`
}

type claimObject struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		VolumeName  string   `json:"volumeName"`
		AccessModes []string `json:"accessModes"`
	} `json:"spec"`
}

type volumeObject struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		NodeAffinity struct {
			Required struct {
				Terms []nodeTerm `json:"nodeSelectorTerms"`
			} `json:"required"`
		} `json:"nodeAffinity"`
	} `json:"spec"`
}

type podSpec struct {
	_              struct{}          `also:"activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers evictionResponders hostAliases hostIPC hostname hostnameOverride hostPID imagePullSecrets os readinessGates restartPolicy securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds"`
	Containers     []container       `json:"containers"`
	InitContainers []container       `json:"initContainers"`
	Resources      resources         `json:"resources"`
	Overhead       amounts           `json:"overhead"`
	HostNetwork    boolean           `json:"hostNetwork"`
	NodeName       string            `json:"nodeName"`
	NodeSelector   map[string]string `json:"nodeSelector"`
	Tolerations    []Toleration      `json:"tolerations"`
	Affinity       struct {
		_               struct{}     `also:""`
		NodeAffinity    nodeAffinity `json:"nodeAffinity"`
		PodAffinity     podAffinity  `json:"podAffinity"`
		PodAntiAffinity podAffinity  `json:"podAntiAffinity"`
	} `json:"affinity"`
	TopologySpreadConstraints []spreadConstraint `json:"topologySpreadConstraints"`

	Priority          *integer   `json:"priority"`
	PriorityClassName string     `json:"priorityClassName"`
	PreemptionPolicy  string     `json:"preemptionPolicy"`
	SchedulerName     string     `json:"schedulerName"`
	RuntimeClassName  string     `json:"runtimeClassName"`
	HostUsers         *boolean   `json:"hostUsers"`
	Volumes           []volume   `json:"volumes"`
	ResourceClaims    []struct{} `json:"resourceClaims"`
	SchedulingGates   []struct {
		Name string `json:"name"`
	} `json:"schedulingGates"`
	SchedulingGroup *struct{} `json:"schedulingGroup"`
	WorkloadRef     *struct{} `json:"workloadRef"`
}

type container struct {
	_                  struct{}  `also:"args command env envFrom image imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir"`
	Name               string    `json:"name"`
	Resources          resources `json:"resources"`
	RestartPolicy      string    `json:"restartPolicy"`
	RestartPolicyRules []struct {
		Action string `json:"action"`
	} `json:"restartPolicyRules"`
	Ports []struct {
		_             struct{} `also:"name"`
		ContainerPort integer  `json:"containerPort"`
		HostPort      integer  `json:"hostPort"`
		HostIP        string   `json:"hostIP"`
		Protocol      string   `json:"protocol"`
	} `json:"ports"`
}

type resources struct {
	_        struct{} `also:"claims"`
	Requests amounts  `json:"requests"`
	Limits   amounts  `json:"limits"`
}

// volume has the sources that can tie a pod to nodes, or count against a node's limit.
type volume struct {
	PersistentVolumeClaim *struct {
		ClaimName string `json:"claimName"`
	} `json:"persistentVolumeClaim"`
	Ephemeral            *struct{} `json:"ephemeral"`
	AWSElasticBlockStore *struct{} `json:"awsElasticBlockStore"`
	AzureDisk            *struct{} `json:"azureDisk"`
	Cinder               *struct{} `json:"cinder"`
	GCEPersistentDisk    *struct{} `json:"gcePersistentDisk"`
	ISCSI                *struct{} `json:"iscsi"`
	PortworxVolume       *struct{} `json:"portworxVolume"`
	RBD                  *struct{} `json:"rbd"`
	VsphereVolume        *struct{} `json:"vsphereVolume"`
}

type nodeAffinity struct {
	_        struct{} `also:""`
	Required *struct {
		_     struct{}   `also:""`
		Terms []nodeTerm `json:"nodeSelectorTerms"`
	} `json:"requiredDuringSchedulingIgnoredDuringExecution"`
	Preferred []weightedTerm `json:"preferredDuringSchedulingIgnoredDuringExecution"`
}

type podAffinity struct {
	_         struct{}       `also:""`
	Required  []podTerm      `json:"requiredDuringSchedulingIgnoredDuringExecution"`
	Preferred []weightedTerm `json:"preferredDuringSchedulingIgnoredDuringExecution"`
}

type weightedTerm struct {
	_          struct{} `also:""`
	Weight     integer  `json:"weight"`
	Preference nodeTerm `json:"preference"`
	Term       podTerm  `json:"podAffinityTerm"`
}

type nodeTerm struct {
	_                struct{}      `also:""`
	MatchExpressions []requirement `json:"matchExpressions"`
	MatchFields      []requirement `json:"matchFields"`
}

type podTerm struct {
	_                 struct{}       `also:""`
	LabelSelector     *labelSelector `json:"labelSelector"`
	Namespaces        []string       `json:"namespaces"`
	NamespaceSelector *labelSelector `json:"namespaceSelector"`
	TopologyKey       string         `json:"topologyKey"`
	MatchLabelKeys    []string       `json:"matchLabelKeys"`
	MismatchLabelKeys []string       `json:"mismatchLabelKeys"`
}

type spreadConstraint struct {
	_                  struct{}       `also:""`
	MaxSkew            integer        `json:"maxSkew"`
	MinDomains         integer        `json:"minDomains"`
	TopologyKey        string         `json:"topologyKey"`
	WhenUnsatisfiable  string         `json:"whenUnsatisfiable"`
	LabelSelector      *labelSelector `json:"labelSelector"`
	MatchLabelKeys     []string       `json:"matchLabelKeys"`
	NodeAffinityPolicy string         `json:"nodeAffinityPolicy"`
	NodeTaintsPolicy   string         `json:"nodeTaintsPolicy"`
}

type labelSelector struct {
	_                struct{}          `also:""`
	MatchLabels      map[string]string `json:"matchLabels"`
	MatchExpressions []requirement     `json:"matchExpressions"`
}

type requirement struct {
	_        struct{} `also:""`
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values"`
}
