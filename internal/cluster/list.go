package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// These bound the API objects that are in memory at once. A small one is of a kilobyte or so.
const (
	largePerPage = 50
	smallPerPage = 250
	pagesAtOnce  = 2
)

func (f *feed[T]) pageSize() int64 { return lo.Ternary[int64](f.small, smallPerPage, largePerPage) }

func (f *feed[T]) listLatest(ctx context.Context, list cache.ListWithContextFunc) ([]entry[T], string, error) {
	return f.listAll(ctx, list, metav1.ListOptions{Limit: f.pageSize()})
}

// listFirst takes many objects from the API server's own cache, which spares it
// reading them all from etcd.
func (f *feed[T]) listFirst(ctx context.Context, list cache.ListWithContextFunc) ([]entry[T], string, error) {
	entries, about, err := f.listPage(ctx, list, metav1.ListOptions{Limit: few})
	switch {
	case err != nil:
		return nil, "", err
	case about.GetContinue() == "":
		return entries, about.GetResourceVersion(), nil
	}
	// With "0", the server would send them all in one page.
	entries, version, err := f.listAll(ctx, list, metav1.ListOptions{
		Limit: f.pageSize(), ResourceVersion: "1", ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	if apierrors.IsResourceExpired(err) {
		return f.listLatest(ctx, list)
	}
	return entries, version, err
}

// listAll converts each page while the next is fetched. Checking the signatures of a
// page of CSRs takes longer than fetching it.
func (f *feed[T]) listAll(
	ctx context.Context, list cache.ListWithContextFunc, opts metav1.ListOptions,
) (_ []entry[T], version string, _ error) {
	var converting errgroup.Group
	converting.SetLimit(pagesAtOnce)
	var pages []*[]entry[T]
	for more := true; more; {
		page, about, err := fetch(ctx, list, opts)
		if err != nil {
			return nil, "", cmp.Or(err, converting.Wait())
		}
		converted := new([]entry[T])
		pages = append(pages, converted)
		converting.Go(func() (err error) {
			*converted, err = f.entriesOf(page)
			return err
		})
		opts = metav1.ListOptions{Limit: f.pageSize(), Continue: about.GetContinue()}
		version, more = about.GetResourceVersion(), opts.Continue != ""
	}
	err := converting.Wait()
	return slices.Concat(lo.FromSlicePtr(pages)...), version, err
}

func (f *feed[T]) listPage(
	ctx context.Context, list cache.ListWithContextFunc, opts metav1.ListOptions,
) ([]entry[T], metav1.ListInterface, error) {
	page, about, err := fetch(ctx, list, opts)
	if err != nil {
		return nil, nil, err
	}
	entries, err := f.entriesOf(page)
	return entries, about, err
}

func fetch(
	ctx context.Context, list cache.ListWithContextFunc, opts metav1.ListOptions,
) (runtime.Object, metav1.ListInterface, error) {
	page, err := list(ctx, opts)
	if err != nil {
		return nil, nil, err
	}
	about, err := meta.ListAccessor(page)
	return page, about, err
}

func (f *feed[T]) entriesOf(page runtime.Object) (entries []entry[T], _ error) {
	err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
		if e := f.entryOf(item); e.value != nil {
			entries = append(entries, e)
		}
		return nil
	})
	return entries, err
}
