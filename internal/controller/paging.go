package controller

import (
	"context"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

// pageSize is the most objects that are held whole at once.
const pageSize = 500

// NewInformer is for a cache made with CacheRules. Where the API server cannot
// stream a list, client-go decodes every object before it trims any. This
// informer trims each page before it asks for the next.
func NewInformer(source toolscache.ListerWatcher, object runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	whole := toolscache.ToListerWatcherWithContext(source)
	for kind, rule := range CacheRules() {
		if rule.Transform != nil && reflect.TypeOf(kind) == reflect.TypeOf(object) {
			source = &toolscache.ListWatch{ListWithContextFunc: listTrimmed(whole, rule.Transform), WatchFuncWithContext: whole.WatchWithContext}
		}
	}
	return toolscache.NewSharedIndexInformer(source, object, resync, indexers)
}

// listTrimmed lists the newest state, which is as fresh as any that an informer
// asks for. With a resourceVersion, the API server may answer from its watch
// cache, which ignores the limit. The informer calls trim on each object again.
func listTrimmed(source toolscache.ListerWithContext, trim toolscache.TransformFunc) toolscache.ListWithContextFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		options.ResourceVersion = ""
		options.ResourceVersionMatch = ""
		options.Limit = pageSize
		all := &metainternalversion.List{}
		keep := func(object runtime.Object) error {
			trimmed, err := trim(object)
			if err == nil {
				all.Items = append(all.Items, trimmed.(runtime.Object))
			}
			return err
		}
		for {
			page, err := source.ListWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			// Each item is copied out, or it would keep its page's array alive.
			if err := meta.EachListItemWithAlloc(page, keep); err != nil {
				return nil, err
			}
			position, err := meta.ListAccessor(page)
			if err != nil {
				return nil, err
			}
			options.Continue = position.GetContinue()
			if options.Continue == "" {
				all.ResourceVersion = position.GetResourceVersion()
				return all, nil
			}
		}
	}
}
