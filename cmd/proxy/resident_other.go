//go:build !linux

package main

func releaseStartupCode() {}
