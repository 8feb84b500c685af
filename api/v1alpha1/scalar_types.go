package v1alpha1

import (
	"bytes"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Duration is a positive length of time, such as 500ms, 2s or 1h30m.
// +kubebuilder:validation:MaxLength=20
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') && duration(self) > duration('0s')",message="must be a positive duration such as 500ms, 2s or 1h30m"
type Duration string

// Parse returns the length of time.
func (d Duration) Parse() (time.Duration, error) { return time.ParseDuration(string(d)) }

// Time is a moment in RFC 3339's notation, such as 2030-01-02T15:04:05Z.
// +kubebuilder:validation:Format=date-time
// +kubebuilder:validation:MaxLength=40
type Time string

// Parse returns the moment. RFC 3339 allows a lower-case T and Z, and Go does not.
func (t Time) Parse() (time.Time, error) { return time.Parse(time.RFC3339, strings.ToUpper(string(t))) }

// Quantity is an amount in Kubernetes' notation, such as 65536, 64Ki or 100m.
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:Pattern=`^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$`
type Quantity string

// UnmarshalJSON accepts a number or a string. Unlike resource.Quantity it
// never fails, and leaves errors to Parse.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*q = Quantity(bytes.Trim(data, `"`))
	}
	return nil
}

// Parse returns the amount.
func (q Quantity) Parse() (resource.Quantity, error) { return resource.ParseQuantity(string(q)) }

// Name identifies a dependency or route in status, metrics and logs.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$`
type Name string

// NamespaceName is the name of a namespace.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type NamespaceName string

// SecretName is the name of a Secret in the policy's namespace.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
type SecretName string

// Method is an HTTP method in upper case.
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:Pattern=`^[A-Z][-_A-Z]*$`
type Method string

// HeaderName is the name of an HTTP header, in any case.
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:Pattern=`^[-_.a-zA-Z0-9]+$`
type HeaderName string

// StatusCode is an HTTP status that reports an error.
// +kubebuilder:validation:Minimum=400
// +kubebuilder:validation:Maximum=599
type StatusCode int32

// GRPCCode is a gRPC status other than OK, such as Unavailable or UNAVAILABLE.
// +kubebuilder:validation:Enum=Canceled;Unknown;InvalidArgument;DeadlineExceeded;NotFound;AlreadyExists;PermissionDenied;ResourceExhausted;FailedPrecondition;Aborted;OutOfRange;Unimplemented;Internal;Unavailable;DataLoss;Unauthenticated;CANCELLED;UNKNOWN;INVALID_ARGUMENT;DEADLINE_EXCEEDED;NOT_FOUND;ALREADY_EXISTS;PERMISSION_DENIED;RESOURCE_EXHAUSTED;FAILED_PRECONDITION;ABORTED;OUT_OF_RANGE;UNIMPLEMENTED;INTERNAL;UNAVAILABLE;DATA_LOSS;UNAUTHENTICATED
type GRPCCode string
