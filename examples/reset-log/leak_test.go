package main

import (
	"testing"

	"github.com/npuguard/npuguard/internal/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }
