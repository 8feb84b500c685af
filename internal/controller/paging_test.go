package controller

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

func wholePod(i int) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), Annotations: map[string]string{"large": "text"}},
		Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
			{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Unix(1e9, 0)},
		}},
	}
}

// test/podcache measures this against a real API server.
func TestWithNoStreamingListsPodsAreFetchedAPageAtATime(t *testing.T) {
	const total = 2*pageSize + 1
	expired := false
	watchedFrom := make(chan string, 1)
	// It answers as Kubernetes 1.29 does, and lets one continue token expire.
	server := &toolscache.ListWatch{
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion != "" || options.Limit == 0 {
				t.Errorf("%+v would be answered with every pod at once", options)
			}
			from, _ := strconv.Atoi(options.Continue)
			if from > 0 && !expired {
				expired = true
				return nil, apierrors.NewResourceExpired("compacted")
			}
			page := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
			to := min(from+int(options.Limit), total)
			for i := from; i < to; i++ {
				page.Items = append(page.Items, *wholePod(i))
			}
			if to < total {
				page.Continue = fmt.Sprint(to)
			}
			return page, nil
		},
		WatchFuncWithContext: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil {
				return nil, errors.New("sendInitialEvents is forbidden")
			}
			watchedFrom <- options.ResourceVersion
			return watch.NewFake(), nil
		},
	}
	// It is given no transform, so only the listing trims.
	informer := NewInformer(server, &corev1.Pod{}, 0, nil)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go informer.RunWithContext(ctx)
	if !toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		t.Fatal("the cache did not fill")
	}
	if version, cached := <-watchedFrom, len(informer.GetStore().List()); version != "7" || cached != total {
		t.Errorf("%d pods are cached, and watched from version %q", cached, version)
	}

	want := wholePod(0)
	trimPod(want)
	cached, _, _ := informer.GetStore().GetByKey("0")
	if !equality.Semantic.DeepEqual(cached, want) {
		t.Errorf("the cache holds %v", cached)
	}
	trimPod(want)
	if !equality.Semantic.DeepEqual(cached, want) {
		t.Errorf("trimmed again, as the operator's informer would, the pod becomes %v", want)
	}
}
