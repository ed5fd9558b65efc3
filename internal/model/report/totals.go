package report

// AllCures sums over the codes, so a reset that two called for counts twice. Share is 0 if there was none.
func (r Report) AllCures() (all Cure) {
	for _, c := range r.Cures {
		all.Resets, all.Cured = all.Resets+c.Resets, all.Cured+c.Cured
	}
	all.Share = ratio{max(all.Resets, 1), all.Cured}.share()
	return all
}

// AllRelapses sums over the codes. Share is 0 if there was no release.
func (r Report) AllRelapses() (all Relapse) {
	for _, c := range r.Relapses {
		all.Releases, all.Relapsed = all.Releases+c.Releases, all.Relapsed+c.Relapsed
	}
	all.Share = ratio{max(all.Releases, 1), all.Relapsed}.share()
	return all
}
