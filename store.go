package coordkit

import "github.com/coordkit/coordkit/backend"

// StoreOf returns the store and the root that url names, without connecting. It
// is for tools that work below the recipes, such as coordtest.ForStore. Of a
// migration it returns the destination.
func StoreOf(url string) (store backend.Store, root string, err error) {
	if isMigration(url) {
		_, to, err := parseMigration(url, Options{})
		return to.Store, to.Config.Root, err
	}
	store, cfg, err := parseURL(url, Options{})
	if err != nil {
		return nil, "", err
	}
	return store, cfg.Root, nil
}
