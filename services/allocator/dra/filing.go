package dra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/services/allocator/claims"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// This file keeps the CDI files and the books in step. A container can get a chip for as long as its claim has a file.

// Recover goes by the files, which outlast the books and are lost only with the containers, in a reboot.
// It needs the API server only if there is one that the books do not explain.
func (f *front) Recover(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	booked, strays, err := f.compare(ctx)
	for _, c := range booked {
		if c.GetBootId() != f.Clock.Now().Boot && f.hasFile(c.GetUid(), huaweisFormat) { // that driver has prepared it since
			strays = append(strays, c.GetUid())
		}
	}
	if err != nil || len(strays) == 0 {
		return err
	}
	pods, err := f.Kube.Pods("").List(ctx, "spec.nodeName="+f.Node)
	if err != nil {
		return fmt.Errorf("list the pods whose claims may be prepared: %w", err)
	}
	pods = slices.DeleteFunc(pods, func(p *corev1.Pod) bool {
		return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
	})
	for _, full := range pick.Distinct(slices.Concat(pick.Each(pods, claims.OfPod)...)) {
		namespace, name, _ := strings.Cut(full, "/")
		object, err := f.client.ResourceV1().ResourceClaims(namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("read a claim that may be prepared: %w", err)
		}
		if c, devices, err := f.read(object); err == nil && len(devices) > 0 && slices.Contains(strays, c.GetUid()) {
			c.Inherited = f.hasFile(c.GetUid(), huaweisFormat)
			if err := f.Books.Adopt(ctx, c); err != nil {
				return err
			}
			f.Log.Info("took over a prepared claim", "claim", full, "chips", c.GetChips())
		}
	}
	return nil
}

// compare returns the claims in the books, and the UIDs of the others that have a file.
func (f *front) compare(ctx context.Context) (booked []*core.ResourceClaim, strays []string, err error) {
	if booked, err = f.Books.Prepared(ctx); err != nil {
		return nil, nil, err
	}
	filed, err := f.filed()
	known := pick.Each(booked, (*core.ResourceClaim).GetUid)
	return booked, slices.DeleteFunc(filed, func(uid string) bool { return slices.Contains(known, uid) }), err
}

// keepFiling files at once, and whenever a claim has left the books.
func (f *front) keepFiling(ctx context.Context) {
	var last []string
	for due := true; ctx.Err() == nil; {
		o, changed := f.Books.ClaimOffer()
		if due || slices.ContainsFunc(last, func(uid string) bool { return !slices.Contains(o.Prepared, uid) }) {
			err := f.file(ctx)
			if due = err != nil; due && ctx.Err() == nil {
				f.Log.Warn("the CDI files differ from the prepared claims", "cause", err)
			}
		}
		last = o.Prepared
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// file removes the files of claims that have lapsed, and writes again those that are lost.
func (f *front) file(ctx context.Context) error {
	f.filing.Lock()
	defer f.filing.Unlock()
	booked, strays, err := f.compare(ctx)
	for _, uid := range strays {
		err = errors.Join(err, f.removeFiles(uid))
	}
	for _, c := range booked {
		// One of an earlier boot gets its file when kubelet asks again, if its chips are still sound.
		if c.GetBootId() == f.Clock.Now().Boot && !f.hasFile(c.GetUid(), ourFormat) {
			err = errors.Join(err, f.writeFile(ctx, c))
		}
	}
	return err
}
